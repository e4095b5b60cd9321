cmake_minimum_required(VERSION 3.22)
project(mind VERSION 0.1.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

file(GLOB_RECURSE mind_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(mind ${mind_sources})
add_library(mind::mind ALIAS mind)
target_compile_features(mind PUBLIC cxx_std_20)
target_include_directories(mind PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
target_compile_options(mind PRIVATE -Wall -Wextra -ffp-contract=off)
target_link_libraries(mind PRIVATE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
