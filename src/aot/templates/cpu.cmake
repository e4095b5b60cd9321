# The kernels are unrolled and in vectors already, and need optimising whatever the build type is.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  target_compile_options(model_library PRIVATE -O2 -fno-fast-math -ffp-contract=off -fno-math-errno
    -fno-strict-aliasing -fno-unroll-loops -fno-tree-slp-vectorize -Wno-psabi)
endif()
if(UNIX)
  target_link_libraries(model_library PRIVATE m)
endif()

option(MODEL_THREADS "Let model_start_threads start POSIX threads" ON)
if(MODEL_THREADS)
  find_package(Threads)
endif()
if(MODEL_THREADS AND CMAKE_USE_PTHREADS_INIT)
  target_link_libraries(model_library PRIVATE Threads::Threads)
else()
  target_compile_definitions(model_library PRIVATE MODEL_NO_THREADS)
endif()

option(MODEL_ISO_C "Take the kernels without vectors, which run on any processor" OFF)
if(MODEL_ISO_C)
  target_compile_definitions(model_library PRIVATE MODEL_ISO_C)
endif()
