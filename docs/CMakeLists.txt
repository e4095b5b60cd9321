# Compiles the C++ in the manual, so that it cannot go stale.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS *.md)
list(PREPEND pages ${PROJECT_SOURCE_DIR}/README.md)
set(extract ${PROJECT_SOURCE_DIR}/cmake/snippets.cmake)
add_custom_command(OUTPUT snippets.cpp
  COMMAND ${CMAKE_COMMAND} -D "PAGES=${pages}" -D OUTPUT=snippets.cpp -P ${extract}
  DEPENDS ${pages} ${extract}
  VERBATIM)

add_library(mind_snippets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/snippets.cpp)
mind_configure_target(mind_snippets)
target_include_directories(mind_snippets PRIVATE ${PROJECT_SOURCE_DIR}/include)
# A snippet may show a result without using it.
target_compile_options(mind_snippets PRIVATE -O0 -Wno-unused-variable -Wno-unused-but-set-variable)
