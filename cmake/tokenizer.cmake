# The optional component mind::tokenizer.

# With the archives, the programs in bin/ run on a machine that has neither library.
if(PROJECT_IS_TOP_LEVEL AND NOT BUILD_SHARED_LIBS)
  find_library(MIND_PCRE2_LIBRARY libpcre2-8.a)
  find_library(MIND_UTF8PROC_LIBRARY libutf8proc.a)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/mind-tokenizer-libraries.cmake)
find_path(MIND_PCRE2_INCLUDE_DIR pcre2.h)
find_path(MIND_UTF8PROC_INCLUDE_DIR utf8proc.h)
if(NOT (TARGET mind::tokenizer_libraries AND MIND_PCRE2_INCLUDE_DIR AND MIND_UTF8PROC_INCLUDE_DIR))
  message(STATUS "Leaving out the tokenizer: PCRE2 or utf8proc was not found")
  return()
endif()

file(GLOB tokenizer_sources CONFIGURE_DEPENDS src/tokenizer/*.cpp)
add_library(mind_tokenizer ${tokenizer_sources})
add_library(mind::tokenizer ALIAS mind_tokenizer)
mind_configure_target(mind_tokenizer)
mind_unite_folders(mind_tokenizer)
set_target_properties(mind_tokenizer PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME tokenizer)
target_include_directories(mind_tokenizer PRIVATE src)
target_include_directories(mind_tokenizer SYSTEM PRIVATE ${MIND_PCRE2_INCLUDE_DIR} ${MIND_UTF8PROC_INCLUDE_DIR})
target_link_libraries(mind_tokenizer PUBLIC mind PRIVATE mind::tokenizer_libraries
  $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(MIND_INSTALL)
  install(TARGETS mind_tokenizer EXPORT mind-tokenizer-targets)
  install(EXPORT mind-tokenizer-targets NAMESPACE mind:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mind)
  install(FILES cmake/mind-tokenizer-libraries.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mind)
endif()
