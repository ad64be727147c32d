# A toolchain for building the Windows modules on Linux, with Clang and MinGW-w64's headers.
# MINGW_ROOT is a conda environment with gxx_impl_win-64. WINDOWS_PYTHON is one with win-64's python.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(target x86_64-w64-mingw32)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_TARGET ${target})
set(CMAKE_RC_COMPILER llvm-windres-19)

set(CMAKE_SYSROOT $ENV{MINGW_ROOT})
set(ucrt ${CMAKE_SYSROOT}/${target}/sysroot/usr)
set(CMAKE_CXX_FLAGS_INIT "-idirafter ${ucrt}/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread -B${ucrt}/lib -L${ucrt}/lib")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT} -s")

set(Python_INCLUDE_DIR $ENV{WINDOWS_PYTHON}/include)
set(Python_SABI_LIBRARY $ENV{WINDOWS_PYTHON}/libs/python3.lib)
