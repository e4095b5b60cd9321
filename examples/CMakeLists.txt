find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  message(STATUS "Leaving out the examples: zlib was not found")
  return()
endif()

mind_add_program(fashion_mnist fashion_mnist.cpp arguments.cpp checksum.cpp dataset.cpp idx.cpp progress.cpp)
target_link_libraries(fashion_mnist PRIVATE mind::mind ZLIB::ZLIB)
