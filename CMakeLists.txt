cmake_minimum_required(VERSION 3.26)
project(fastmetrics LANGUAGES CXX)

option(FASTMETRICS_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE XSIMD_INCLUDE_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

find_package(Threads REQUIRED)

# The compiled modules form their own top-level package, so that Python started in a checkout,
# where ./fastmetrics shadows the installed package, still finds them.
set(PACKAGE _fastmetrics_native)

# Cython finds a module's interface by the module's name, so the interfaces are laid out that way.
set(INTERFACES)
file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*/*.pxd)
foreach(source ${interfaces})
  string(REPLACE "common/" "" name ${source})
  configure_file(src/${source} interfaces/${PACKAGE}/${name} COPYONLY)
  list(APPEND INTERFACES ${PROJECT_BINARY_DIR}/interfaces/${PACKAGE}/${name})
endforeach()

# add_cython_module(<name> <source> [compiler flags...])
function(add_cython_module name source)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND
      Python::Interpreter -m cython --cplus -3 --module-name ${PACKAGE}.${name} --depfile
      -X boundscheck=False,wraparound=False,initializedcheck=False,cdivision=True,auto_pickle=False
      -I interfaces ${PROJECT_SOURCE_DIR}/src/${source} -o ${name}.cpp
    DEPENDS src/${source}
    DEPFILE ${name}.cpp.dep
    VERBATIM)
  python_add_library(${name} MODULE ${name}.cpp USE_SABI 3.11 WITH_SOABI)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_include_directories(${name} SYSTEM PRIVATE ${XSIMD_INCLUDE_DIR})
  target_include_directories(${name} PRIVATE src/common)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  # Hidden symbols keep one instruction set's inline functions out of another's module.
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
  # Contraction would break the error-free sums.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -Wno-psabi ${ARGN})
  if(FASTMETRICS_SANITIZE)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE ${sanitizers} -O1 -g1)
    target_link_options(${name} PRIVATE ${sanitizers})
  else()
    # Each loop specialises by forced inlining. Instrumented, that takes too long to compile.
    target_compile_definitions(${name} PRIVATE "CYTHON_INLINE=inline __attribute__((always_inline))")
    if(source STREQUAL kernels.pyx AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      # Or the sweep computes every possible step ahead of its loop over the steps in the plan.
      target_compile_options(${name} PRIVATE -fno-tree-loop-im -fno-move-loop-invariants
                                             -fno-tree-pre)
      # Interleaves a tile's four logarithms, each of which is one long chain.
      target_compile_options(${name} PRIVATE -fschedule-insns -fsched-pressure)
    endif()
  endif()
  install(TARGETS ${name} DESTINATION ${PACKAGE})
endfunction()

foreach(name arrow cpu hashing pool quoting sequences)
  add_cython_module(${name} common/${name}.pyx)
endforeach()
add_cython_module(baseline kernels.pyx)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGETS_X86_64) # the compiler knows, even when cross-building
if(TARGETS_X86_64)
  add_cython_module(avx2 kernels.pyx -mavx2 -mfma)
  add_cython_module(avx512 kernels.pyx -mfma -mavx512f -mavx512cd -mavx512dq -mavx512bw
                    -mprefer-vector-width=512)
endif()
