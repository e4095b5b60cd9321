mind_add_program(mind_compile_time compile_time/main.cpp)
target_link_libraries(mind_compile_time PRIVATE mind::mind)

mind_add_program(mind_latency latency/main.cpp)
target_link_libraries(mind_latency PRIVATE mind::mind)

if(TARGET example_models)
  mind_add_program(mind_training training/main.cpp)
  target_link_libraries(mind_training PRIVATE example_models)
endif()

if(TARGET mind_serve_clients)
  mind_add_program(mind_serving serving/main.cpp)
  target_include_directories(mind_serving PRIVATE ../examples)
  target_link_libraries(mind_serving PRIVATE mind_serve_clients)
endif()

mind_add_program(mind_allocation allocation/main.cpp)
target_include_directories(mind_allocation PRIVATE ../src)
target_link_libraries(mind_allocation PRIVATE mind::mind)

find_package(benchmark QUIET)
if(NOT benchmark_FOUND OR NOT TARGET example_models OR NOT TARGET mind::onnx)
  message(STATUS "Leaving out the benchmarks, which need Google Benchmark, the examples and ONNX")
  return()
endif()

mind_add_program(mind_bench
  cases.cpp check.cpp imported.cpp main.cpp models.cpp operations.cpp replay.cpp serve.cpp startup.cpp)
mind_unite_folders(mind_bench)
target_link_libraries(mind_bench PRIVATE example_models mind::onnx benchmark::benchmark)

# Debian has only a shared Google Benchmark. With a copy beside the program, bin/ runs on a machine that has none.
get_target_property(library_type benchmark::benchmark TYPE)
if(library_type STREQUAL SHARED_LIBRARY)
  set_target_properties(mind_bench PROPERTIES BUILD_RPATH $ORIGIN)
  add_custom_command(TARGET mind_bench POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:benchmark::benchmark>
            $<TARGET_FILE_DIR:mind_bench>/$<TARGET_SONAME_FILE_NAME:benchmark::benchmark>)
endif()
