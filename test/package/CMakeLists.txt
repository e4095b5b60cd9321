cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(mind 0.1 REQUIRED)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE mind::mind)

if(TOKENIZER)
  find_package(mind 0.1 REQUIRED COMPONENTS tokenizer)
  target_link_libraries(consumer PRIVATE mind::tokenizer)
  target_compile_definitions(consumer PRIVATE
    TOKENIZER_FILE="${CMAKE_CURRENT_SOURCE_DIR}/../fixtures/tokenizer/tokenizer.json")
endif()
