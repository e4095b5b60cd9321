# The optional component mind::serve. Within it, gRPC is optional too.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  # The server drives httplib through protected members, which later versions change.
  pkg_check_modules(MIND_HTTP QUIET cpp-httplib>=0.11 cpp-httplib<0.19 openssl)
endif()
if(NOT MIND_HTTP_FOUND)
  message(STATUS "Leaving out serving: pkg-config, OpenSSL or cpp-httplib 0.11 to 0.18 was not found")
  return()
endif()
if(TARGET mind::onnx)
  pkg_check_modules(MIND_GRPC QUIET grpc++)
endif()

file(GLOB_RECURSE serve_sources CONFIGURE_DEPENDS src/serve/*.cpp)
if(NOT MIND_GRPC_FOUND)
  message(STATUS "Leaving out serving over gRPC: gRPC, protobuf or protoc was not found")
  list(FILTER serve_sources EXCLUDE REGEX "/(grpc/endpoint|messages/protobuf)\\.cpp$")
endif()
mind_add_library(serve "Serves MIND's programs over HTTP and gRPC" ${serve_sources})
target_compile_options(mind_serve PRIVATE ${MIND_HTTP_CFLAGS_OTHER})
target_compile_definitions(mind_serve PRIVATE MIND_VERSION="${PROJECT_VERSION}")
target_include_directories(mind_serve SYSTEM PRIVATE ${MIND_HTTP_INCLUDE_DIRS} ${MIND_GRPC_INCLUDE_DIRS})
target_link_libraries(mind_serve PUBLIC mind PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads)
target_link_libraries(mind_serve PRIVATE ${MIND_HTTP_LDFLAGS})
set(mind_serve_needs ${MIND_HTTP_LIBRARIES})
# One unit for these three folders, which share most of their headers.
file(GLOB serve_parts src/serve/graph/*.cpp src/serve/http/*.cpp)
set_source_files_properties(${serve_parts} PROPERTIES UNITY_GROUP src_serve)

# The clients of the tests and of the load benchmark.
if(PROJECT_IS_TOP_LEVEL)
  add_library(mind_serve_clients STATIC EXCLUDE_FROM_ALL test/serve/clients.cpp)
  mind_configure_target(mind_serve_clients)
  target_compile_definitions(mind_serve_clients PUBLIC $<$<BOOL:${MIND_GRPC_FOUND}>:MIND_HAS_GRPC>)
  target_include_directories(mind_serve_clients PUBLIC test/serve src)
  target_include_directories(mind_serve_clients SYSTEM PRIVATE ${MIND_HTTP_INCLUDE_DIRS} ${MIND_GRPC_INCLUDE_DIRS})
  target_link_libraries(mind_serve_clients PUBLIC mind::serve ${MIND_HTTP_LDFLAGS} ${MIND_GRPC_LDFLAGS})
endif()

if(NOT MIND_GRPC_FOUND)
  return()
endif()
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/inference.pb.cc ${generated}/inference.pb.h
  DEPENDS src/serve/messages/inference.proto
  COMMAND ${MIND_PROTOC} --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src/serve/messages inference.proto VERBATIM)
target_sources(mind_serve PRIVATE ${generated}/inference.pb.cc)
# The time goes to gRPC's own code, so optimising these would only slow the build.
set_source_files_properties(${generated}/inference.pb.cc src/serve/grpc/endpoint.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_compile_definitions(mind_serve PRIVATE MIND_HAS_GRPC)
target_link_libraries(mind_serve PRIVATE $<BUILD_INTERFACE:mind_onnx_schema> mind::onnx_libraries)
target_link_libraries(mind_serve PRIVATE ${MIND_GRPC_LDFLAGS})
list(APPEND mind_serve_needs ${mind_onnx_needs} ${MIND_GRPC_LIBRARIES})
