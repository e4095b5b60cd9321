# The fuzz targets. Every build runs them over their seeds; scripts/fuzz runs them with libFuzzer.

option(MIND_FUZZ "Build mind_fuzz. It needs clang, with -fsanitize=address,fuzzer-no-link in CMAKE_CXX_FLAGS" OFF)
if(NOT (TARGET mind::onnx AND TARGET mind::tokenizer AND TARGET example_models))
  message(STATUS "Leaving out the fuzz targets, which need ONNX, the tokenizer and the examples")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzzer.cpp)
list(TRANSFORM sources REPLACE "_fuzzer\\.cpp$" "" OUTPUT_VARIABLE targets)
# Objects, since a linker would leave out of an archive the targets that nothing refers to.
add_library(fuzz_targets OBJECT ${sources} onnx_mutator.cpp target.cpp ../test/onnx/builder.cpp)
mind_unite_folders(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC ../src PRIVATE ../test)
target_link_libraries(fuzz_targets PUBLIC mind::mind fmt::fmt-header-only)
target_link_libraries(fuzz_targets PRIVATE mind::language mind::onnx mind_onnx_schema mind::tokenizer example_models ZLIB::ZLIB)

add_executable(mind_fuzz_seeds seeds.cpp)
target_link_libraries(mind_fuzz_seeds PRIVATE fuzz_targets)
foreach(target IN LISTS targets)
  add_test(NAME fuzz.${target} COMMAND mind_fuzz_seeds ${target})
  set_tests_properties(fuzz.${target} PROPERTIES TIMEOUT 120)
endforeach()

if(MIND_FUZZ)
  add_executable(mind_fuzz libfuzzer.cpp)
  add_dependencies(mind_fuzz mind_fuzz_seeds)
  target_link_options(mind_fuzz PRIVATE -fsanitize=fuzzer -Wl,--wrap=mmap)
  target_compile_definitions(mind_onnx PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  target_link_libraries(mind_fuzz PRIVATE fuzz_targets)
  mind_configure_target(mind_fuzz)
endif()

foreach(target fuzz_targets mind_fuzz_seeds)
  mind_configure_target(${target})
  if(NOT MIND_FUZZ)
    target_compile_options(${target} PRIVATE -O0)
  endif()
endforeach()
