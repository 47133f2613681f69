# The toolchain for 64-bit ARM Linux, with Debian's cross compiler. CMAKE_PREFIX_PATH names the
# folder of the target's libraries, unless they are installed as NAME:arm64.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# It would remark on each pair of floats that GCC 9 passed differently.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)

# Of FlatBuffers the build takes only the headers and flatc, which must run on this machine.
find_path(FlatBuffers_DIR FlatcTargets.cmake
  PATHS /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu/cmake/flatbuffers NO_DEFAULT_PATH)

# These would be found for this machine, not for the target.
set(CMAKE_DISABLE_FIND_PACKAGE_OpenCL ON)
set(CMAKE_DISABLE_FIND_PACKAGE_Python ON)
set(TENON_CUDA_INCLUDE "" CACHE PATH "The folder of the CUDA toolkit's headers")
