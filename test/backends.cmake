# One set of operation, gradient, semantics and random-graph tests runs on every backend. The entries for each folder
# cover the default one.

# A run of the test program, in an environment of its own.
function(mind_add_run name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "OPTIONS;ENVIRONMENT;PROPERTIES")
  add_test(NAME ${name} COMMAND mind_tests ${test_OPTIONS})
  set_tests_properties(${name} PROPERTIES ${test_PROPERTIES} TIMEOUT 900
    ENVIRONMENT "MIND_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${test_ENVIRONMENT}"
    FAIL_REGULAR_EXPRESSION "test cases: +0 \\|")
endfunction()

function(mind_add_backend name)
  set(files *test/tensor/* *test/nn/* *test/fixtures/* *test/io/* */random_graphs_test.cpp */tuner_test.cpp)
  if(NOT ARGN MATCHES "MIND_DEVICE=cpu")
    list(APPEND files *test/runtime/*)
  endif()
  list(JOIN files , filter)
  mind_add_run(backend.${name}
    OPTIONS --backend ${name} --source-file=${filter}
    ENVIRONMENT ${ARGN}
    PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: the backend" COST 100)
endfunction()

mind_add_backend(llvm MIND_DEVICE=cpu MIND_CPU_BACKEND=llvm)
mind_add_backend(mlir MIND_DEVICE=cpu MIND_CPU_BACKEND=mlir)
mind_add_backend(ptx MIND_DEVICE=cuda MIND_CUDA_BACKEND=ptx)
mind_add_backend(nvrtc MIND_DEVICE=cuda MIND_CUDA_BACKEND=nvrtc)
mind_add_backend(hip MIND_DEVICE=hip)
