# WebGPU runs on lavapipe under Vulkan's validation layers, and any message of theirs fails the entry.
if(NOT MIND_WGPU_LIBRARY AND NOT DEFINED ENV{MIND_WGPU_LIBRARY})
  add_test(NAME webgpu COMMAND ${CMAKE_COMMAND} -E echo "skipped: the backend webgpu: wgpu-native was not found")
  set_tests_properties(webgpu PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
  return()
endif()

# Ahead-of-time builds include the library's header.
find_path(MIND_WEBGPU_INCLUDE_DIR webgpu.h HINTS ${PROJECT_SOURCE_DIR}/.cache/wgpu $ENV{CONDA_PREFIX}/include)
if(MIND_WEBGPU_INCLUDE_DIR AND MIND_WGPU_LIBRARY)
  set_source_files_properties(aot/gpu_test.cpp PROPERTIES COMPILE_DEFINITIONS
    "MIND_WEBGPU_INCLUDE_DIR=\"${MIND_WEBGPU_INCLUDE_DIR}\";MIND_WGPU_LIBRARY=\"${MIND_WGPU_LIBRARY}\"")
endif()

set(validation_message "Validation (Error|Warning|Performance)")

function(mind_add_webgpu_test name environment)
  mind_add_run(webgpu.${name} OPTIONS --backend webgpu ${ARGN}
    ENVIRONMENT MIND_DEVICE=webgpu VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation ${environment})
  set_property(TEST webgpu.${name} PROPERTY SKIP_REGULAR_EXPRESSION "^skipped: the backend")
  set_property(TEST webgpu.${name} APPEND PROPERTY FAIL_REGULAR_EXPRESSION ${validation_message})
endfunction()

# For entries with many small kernels. It leaves out LLVM's passes, but not Mesa's own, which regroup floats.
set(compile_quickly GALLIVM_PERF=nopt)

mind_add_webgpu_test(device "" "--test-case=webgpu: *")
mind_add_webgpu_test(tensor "" "--source-file=*test/tensor/*,*test/nn/*")
mind_add_webgpu_test(fixtures ${compile_quickly} "--source-file=*test/fixtures/*")
mind_add_webgpu_test(random_graphs ${compile_quickly} "--source-file=*/random_graphs_test.cpp")

# The layers are there and heard: a program that breaks one of their rules must draw such a message.
mind_add_webgpu_test(validation "" --no-skip "--test-case=program: too much workgroup memory")
set_tests_properties(webgpu.validation PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 \\|"
  PASS_REGULAR_EXPRESSION ${validation_message})
