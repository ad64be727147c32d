cmake_minimum_required(VERSION 3.26)
project(fastmetrics LANGUAGES CXX)

set(FASTMETRICS_SANITIZE "" CACHE STRING "A list for -fsanitize, such as thread")

# GCC on Windows does not align AVX vectors on the stack (its bug 54412), so its kernels would crash.
# MSVC cannot be told to keep the sweep's steps inside their loop, as the other two are.
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "On Windows, fastmetrics needs Clang, but CMake found "
                      "${CMAKE_CXX_COMPILER_ID}. docs/platforms.md says how to install and choose it.")
elseif(WIN32 AND NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "On Windows, fastmetrics needs a 64-bit Python and a 64-bit compiler.")
elseif(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "fastmetrics needs GCC or Clang, but CMake found ${CMAKE_CXX_COMPILER_ID}. "
                      "Name one of them in the environment variable CXX.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)

set(PYTHON "${Python_EXECUTABLE}")
if(CMAKE_HOST_WIN32) # Python would write paths in a code page, but CMake reads them as UTF-8.
  list(APPEND PYTHON -X utf8)
endif()

execute_process(
  COMMAND ${PYTHON} -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE XSIMD_INCLUDE_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE
  ENCODING UTF-8
  COMMAND_ERROR_IS_FATAL ANY)
cmake_path(SET XSIMD_INCLUDE_DIR "${XSIMD_INCLUDE_DIR}")

find_package(Threads REQUIRED)

# Windows comes with a C library, the UCRT, but with no C++ library. So the modules include theirs.
if(MINGW)
  add_link_options(-static)
elseif(WIN32)
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded)
  # That alone would give each module its own copy of the UCRT too.
  add_link_options(LINKER:/NODEFAULTLIB:libucrt.lib LINKER:/DEFAULTLIB:ucrt.lib)
endif()

if(NOT WIN32) # There, the name of a module for the stable ABI has no tag.
  set(ABI_TAG WITH_SOABI)
endif()

# The compiled modules form their own top-level package, so that Python started in a checkout,
# where ./fastmetrics shadows the installed package, still finds them.
set(PACKAGE _fastmetrics_native)

# src/common/x.pyx becomes ${PACKAGE}.x, and src/simd/x.pyx becomes ${PACKAGE}.simd.x. Cython finds
# a module's interface by that name, so copies of the interfaces are laid out accordingly.
file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*/*.pxd)
foreach(source ${interfaces})
  string(REPLACE "common/" "" name ${source})
  configure_file(src/${source} interfaces/${PACKAGE}/${name} COPYONLY)
endforeach()

set(CYTHON ${PYTHON} -m cython --cplus -3)
set(DIRECTIVES
    boundscheck=False,wraparound=False,initializedcheck=False,cdivision=True,auto_pickle=False)

# translate(<source> <module>) turns Cython into <module>.cpp.
function(translate source module)
  add_custom_command(
    OUTPUT ${module}.cpp
    COMMAND ${CYTHON} -X ${DIRECTIVES} -I interfaces --depfile --module-name ${PACKAGE}.${module}
            --shared ${PACKAGE}._cyutility ${source} -o ${module}.cpp
    DEPENDS ${source}
    DEPFILE ${module}.cpp.dep
    VERBATIM)
  # A target of its own lets several builds share one translation.
  add_custom_target(translate_${module} DEPENDS ${module}.cpp)
endfunction()

# add_module(<target> <C++ file> <name> <folder> [compiler flags...]) builds and installs a module.
function(add_module target source name folder)
  python_add_library(${target} MODULE ${source} USE_SABI 3.11 ${ABI_TAG})
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_include_directories(${target} SYSTEM PRIVATE ${XSIMD_INCLUDE_DIR})
  target_include_directories(${target} PRIVATE src/common)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  # Hidden symbols keep one instruction set's inline functions out of another's module.
  set_target_properties(
    ${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # The instruction sets' builds share a name. On Windows, each also makes an import library.
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder}
                         ARCHIVE_OUTPUT_DIRECTORY ${folder})
  # Contraction would break the error-free sums.
  set(flags -ffp-contract=off -fno-math-errno -Wno-psabi ${ARGN})
  if(MSVC) # This is clang-cl, which takes Clang's own flags behind a prefix.
    list(TRANSFORM flags PREPEND /clang:)
  endif()
  target_compile_options(${target} PRIVATE ${flags})
  if(FASTMETRICS_SANITIZE)
    set(sanitizers -fsanitize=${FASTMETRICS_SANITIZE} -fno-sanitize-recover=all)
    target_compile_definitions(${target} PRIVATE FM_SANITIZE)
    target_compile_options(${target} PRIVATE ${sanitizers} -O1 -g1)
    target_link_options(${target} PRIVATE ${sanitizers})
  endif()
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

# Cython's own support code for memoryviews, which every module would otherwise repeat.
add_custom_command(OUTPUT _cyutility.cpp COMMAND ${CYTHON} --generate-shared _cyutility.cpp VERBATIM)
add_module(_cyutility _cyutility.cpp _cyutility ${PACKAGE})

file(GLOB sources CONFIGURE_DEPENDS src/common/*.pyx)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  translate(${source} ${name})
  # A state is an array of doubles, which these modules also read through structs.
  add_module(${name} ${name}.cpp ${name} ${PACKAGE} -fno-strict-aliasing)
  add_dependencies(${name} translate_${name})
endforeach()

set(INSTRUCTION_SETS baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGETS_X86_64) # the compiler knows, even when cross-building
# Races do not depend on the instruction set.
if(TARGETS_X86_64 AND NOT FASTMETRICS_SANITIZE STREQUAL thread)
  list(APPEND INSTRUCTION_SETS avx2 avx512)
  set(FLAGS_avx2 -mavx2 -mfma)
  set(FLAGS_avx512 -mfma -mavx512f -mavx512cd -mavx512dq -mavx512bw -mprefer-vector-width=512)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT FASTMETRICS_SANITIZE)
  # Otherwise the sweep computes every possible step ahead of its loop over the steps in the plan.
  set(FLAGS_sweep -fno-tree-loop-im -fno-move-loop-invariants -fno-tree-pre)
  # These interleave a tile's four logarithms, each of which is one long chain.
  list(APPEND FLAGS_sweep -fschedule-insns -fsched-pressure)
endif()

install(FILES src/simd/__init__.py DESTINATION ${PACKAGE}/simd)
file(GLOB sources CONFIGURE_DEPENDS src/simd/*.pyx)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  translate(${source} simd.${name})
  foreach(set ${INSTRUCTION_SETS})
    add_module(${name}_${set} simd.${name}.cpp ${name} ${PACKAGE}/simd/${set} ${FLAGS_${set}}
               ${FLAGS_${name}})
    add_dependencies(${name}_${set} translate_simd.${name})
  endforeach()
endforeach()
