find_package(doctest QUIET)
if(NOT doctest_FOUND)
  message(STATUS "Leaving out the tests: doctest was not found")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(doubles|package|shaped)/")
if(NOT TARGET mind::tokenizer)
  list(FILTER sources EXCLUDE REGEX "^tokenizer/")
endif()
if(NOT TARGET mind::onnx)
  list(FILTER sources EXCLUDE REGEX "^onnx/")
endif()
if(NOT TARGET example_models)
  list(FILTER sources EXCLUDE REGEX "^examples/")
endif()

add_executable(mind_tests ${sources})
mind_configure_target(mind_tests)
mind_unite_folders(mind_tests)
# Tests spend their time in the library and its kernels, so optimising them would only slow the build.
target_compile_options(mind_tests PRIVATE -O0)
target_compile_definitions(mind_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(mind_tests PRIVATE . ../src)
target_link_libraries(mind_tests PRIVATE mind::mind doctest::doctest fmt::fmt-header-only Threads::Threads)
target_link_libraries(mind_tests PRIVATE $<TARGET_NAME_IF_EXISTS:mind::tokenizer> nlohmann_json::nlohmann_json)
target_link_libraries(mind_tests PRIVATE $<TARGET_NAME_IF_EXISTS:example_models>)
target_link_libraries(mind_tests PRIVATE $<TARGET_NAME_IF_EXISTS:mind::onnx> $<TARGET_NAME_IF_EXISTS:mind_onnx_schema>)
set_source_files_properties(layers_test.cpp fixtures/fixtures.cpp
  PROPERTIES COMPILE_DEFINITIONS MIND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(doctest_VERSION VERSION_LESS 2.4.9)
  target_compile_options(mind_tests PRIVATE -include ${PROJECT_SOURCE_DIR}/cmake/doctest_contains.h)
  set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS DOCTEST_CONFIG_IMPLEMENT=)
endif()

# One entry for each folder that holds a NAME_test.cpp, and for each such file at the top.
set(groups ${sources})
list(FILTER groups INCLUDE REGEX "_test\\.cpp$")
list(TRANSFORM groups REPLACE "(/.*|_test\\.cpp)$" "")
list(REMOVE_DUPLICATES groups)
foreach(group IN LISTS groups)
  add_test(NAME ${group} COMMAND mind_tests "--source-file=*test/${group}/*,*test/${group}_test.cpp")
  # doctest succeeds when a filter matches nothing.
  set_tests_properties(${group} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 \\|")
endforeach()

# GCC and Clang word their errors differently, so each of them that is there is checked.
find_program(MIND_GCC NAMES g++)
find_program(MIND_CLANG NAMES clang++ clang++-19)
set(compilers ${CMAKE_CXX_COMPILER})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND MIND_CLANG)
  list(APPEND compilers ${MIND_CLANG})
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND MIND_GCC)
  list(APPEND compilers ${MIND_GCC})
endif()
add_test(NAME shaped COMMAND ${CMAKE_COMMAND} "-DCOMPILERS=${compilers}" -P ${CMAKE_CURRENT_SOURCE_DIR}/shaped/check.cmake)

if(TARGET generate)
  add_test(NAME programs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/programs.sh $<TARGET_FILE_DIR:generate>)
endif()

if(MIND_INSTALL)
  add_test(NAME package COMMAND ${CMAKE_COMMAND}
    -D MIND_BUILD_DIR=${PROJECT_BINARY_DIR} -D WORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/package -D CONFIG=$<CONFIG>
    -D GENERATOR=${CMAKE_GENERATOR} -D COMPILER=${CMAKE_CXX_COMPILER} -D FLAGS=${CMAKE_CXX_FLAGS}
    -D TOKENIZER=$<TARGET_EXISTS:mind::tokenizer>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT MIND_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache TIMEOUT 900)

include(backends.cmake)
include(gpu.cmake)
include(webgpu.cmake)
