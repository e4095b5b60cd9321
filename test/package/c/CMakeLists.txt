# A user's project whose only language is C.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(MIND_FOLDER)
  add_subdirectory(${MIND_FOLDER} ${MIND_BUILD_FOLDER})
else()
  find_package(mind 0.1 REQUIRED COMPONENTS c)
endif()

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE mind::c)
