# A user's project. It takes MIND from the git URL in REPOSITORY, or else from an installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(mind GIT_REPOSITORY ${REPOSITORY} GIT_TAG main ${FETCH_OPTIONS})
  FetchContent_MakeAvailable(mind)
else()
  find_package(mind 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE mind::mind)
foreach(component IN LISTS COMPONENTS)
  target_link_libraries(consumer PRIVATE mind::${component})
  target_compile_definitions(consumer PRIVATE WITH_${component})
endforeach()
