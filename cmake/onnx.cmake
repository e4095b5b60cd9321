# The optional component mind::onnx.

# With the archive, the programs in bin/ run on a machine that has no protobuf, or another version of it.
if(NOT BUILD_SHARED_LIBS)
  find_library(MIND_PROTOBUF_LIBRARY libprotobuf-lite.a)
endif()
find_library(MIND_PROTOBUF_LIBRARY protobuf-lite)
find_path(MIND_PROTOBUF_INCLUDE_DIR google/protobuf/message_lite.h)
find_program(MIND_PROTOC protoc)
if(NOT (MIND_PROTOBUF_LIBRARY AND MIND_PROTOBUF_INCLUDE_DIR AND MIND_PROTOC))
  message(STATUS "Leaving out ONNX: protobuf or protoc was not found")
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/schema.pb.cc ${generated}/schema.pb.h DEPENDS src/onnx/schema.proto
  COMMAND ${MIND_PROTOC} --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src/onnx schema.proto VERBATIM)
add_library(mind_onnx_schema INTERFACE)
target_include_directories(mind_onnx_schema SYSTEM INTERFACE ${generated} ${MIND_PROTOBUF_INCLUDE_DIR})
target_link_libraries(mind_onnx_schema INTERFACE ${MIND_PROTOBUF_LIBRARY})

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS src/onnx/*.cpp)
add_library(mind_onnx ${onnx_sources})
add_library(mind::onnx ALIAS mind_onnx)
mind_configure_target(mind_onnx)
mind_unite_folders(mind_onnx)
target_sources(mind_onnx PRIVATE ${generated}/schema.pb.cc)
set_target_properties(mind_onnx PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME onnx)
target_include_directories(mind_onnx PRIVATE src)
target_link_libraries(mind_onnx PUBLIC mind
  PRIVATE $<BUILD_INTERFACE:mind_onnx_schema> $<BUILD_INTERFACE:fmt::fmt-header-only>)
