# What can be checked of the GPU backends without a GPU. The entries set their own environments.

# The operation tests run on the interpreter, and render each kernel for three GPUs. The vendors' compilers build them.
set(rendered ${CMAKE_CURRENT_BINARY_DIR}/rendered)
add_test(NAME gpu.clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${rendered})
set_tests_properties(gpu.clean PROPERTIES FIXTURES_SETUP gpu.clean)
mind_add_run(gpu.render
  OPTIONS "--source-file=*/tensor/operations_test.cpp,*/tensor/functions_test.cpp,*/fixtures/*"
    "--source-file-exclude=*/modules_test.cpp,*/optimizers_test.cpp"
  ENVIRONMENT MIND_DEVICE=cpu MIND_CPU_BACKEND=interp MIND_TEST_RENDER_DIR=${rendered}
  PROPERTIES FIXTURES_REQUIRED gpu.clean FIXTURES_SETUP gpu.render)
foreach(compiler ptxas nvrtc hiprtc)
  mind_add_run(gpu.${compiler}
    OPTIONS --no-skip "--test-case=rendered: ${compiler}"
    ENVIRONMENT MIND_TEST_RENDER_DIR=${rendered}
    PROPERTIES FIXTURES_REQUIRED gpu.render SKIP_REGULAR_EXPRESSION "skipped: ")
endforeach()

# The HIP device runs on a double of ROCm's runtime, which has clang build each kernel for the host.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(NOT HIP_INCLUDE_DIR OR NOT MIND_CLANG)
  add_test(NAME gpu.hip_double COMMAND ${CMAKE_COMMAND} -E echo "skipped: it needs clang++ and ROCm's headers")
  set_tests_properties(gpu.hip_double PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
  return()
endif()

set(rocm ${CMAKE_CURRENT_BINARY_DIR}/doubles)
add_library(hip_double MODULE doubles/hip_compiler.cpp doubles/hip_runtime.cpp doubles/hip_threads.cpp)
mind_configure_target(hip_double)
set_target_properties(hip_double PROPERTIES OUTPUT_NAME amdhip64 LIBRARY_OUTPUT_DIRECTORY $<1:${rocm}/lib>)
target_compile_definitions(hip_double PRIVATE
  __HIP_PLATFORM_AMD__ MIND_DOUBLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/doubles" MIND_DOUBLES_CLANG="${MIND_CLANG}")
target_include_directories(hip_double PRIVATE ../src)
target_include_directories(hip_double SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
target_link_libraries(hip_double PRIVATE mind::mind fmt::fmt-header-only ${CMAKE_DL_LIBS})
add_dependencies(mind_tests hip_double)
mind_add_run(gpu.hip_double
  OPTIONS --no-skip "--test-case=hip: *,graphs: *,transfers: *,kernels: CUDA or HIP *,operations: *,prepared: its *,prepared: it gives *,prepared: dynamic *,polling: *"
  ENVIRONMENT ROCM_PATH=${rocm} MIND_DEVICE=hip)
