# The optional component mind::onnx.

mind_find_libraries(onnx)
find_path(MIND_PROTOBUF_INCLUDE_DIR google/protobuf/message_lite.h)
find_program(MIND_PROTOC protoc)
if(NOT (TARGET mind::onnx_libraries AND MIND_PROTOBUF_INCLUDE_DIR AND MIND_PROTOC))
  message(STATUS "Leaving out ONNX: protobuf or protoc was not found")
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/schema.pb.cc ${generated}/schema.pb.h DEPENDS src/onnx/schema.proto
  COMMAND ${MIND_PROTOC} --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src/onnx schema.proto VERBATIM)
add_library(mind_onnx_schema INTERFACE)
target_include_directories(mind_onnx_schema SYSTEM INTERFACE ${generated} ${MIND_PROTOBUF_INCLUDE_DIR})
target_link_libraries(mind_onnx_schema INTERFACE mind::onnx_libraries)

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS src/onnx/*.cpp)
mind_add_library(onnx "ONNX import and export for MIND" ${onnx_sources})
target_sources(mind_onnx PRIVATE ${generated}/schema.pb.cc)
target_link_libraries(mind_onnx PUBLIC mind PRIVATE $<BUILD_INTERFACE:mind_onnx_schema> mind::onnx_libraries)
