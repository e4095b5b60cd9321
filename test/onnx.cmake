# ONNX's node cases, on the two backends that need no more than a compiler or LLVM.
if(NOT TARGET mind::onnx)
  return()
endif()

set(MIND_ONNX_ARCHIVE ${PROJECT_SOURCE_DIR}/../shared/onnx-node-1.21.tar.xz CACHE FILEPATH
  "An archive of onnx/backend/test/data/node as the folder onnx-node. Without it the tests take libonnx-testdata")
set(cases /usr/share/libonnx-testdata/data/node)
if(EXISTS ${MIND_ONNX_ARCHIVE})
  set(cases ${CMAKE_CURRENT_BINARY_DIR}/onnx-node)
  if(NOT EXISTS ${cases})
    file(ARCHIVE_EXTRACT INPUT ${MIND_ONNX_ARCHIVE} DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
  endif()
endif()

foreach(backend clang llvm)
  if(NOT EXISTS ${cases})
    add_test(NAME onnx.${backend} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ONNX's node cases were not found")
    set_tests_properties(onnx.${backend} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped")
    continue()
  endif()
  mind_add_run(onnx.${backend}
    OPTIONS --backend ${backend} --source-file=*/conformance_test.cpp
    ENVIRONMENT MIND_DEVICE=cpu MIND_CPU_BACKEND=${backend} MIND_TEST_ONNX_CASES=${cases}
    PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: the backend" COST 90)
endforeach()
