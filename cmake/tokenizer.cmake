# The optional component mind::tokenizer.

mind_find_libraries(tokenizer)
find_path(MIND_PCRE2_INCLUDE_DIR pcre2.h)
find_path(MIND_UTF8PROC_INCLUDE_DIR utf8proc.h)
if(NOT (TARGET mind::tokenizer_libraries AND MIND_PCRE2_INCLUDE_DIR AND MIND_UTF8PROC_INCLUDE_DIR))
  message(STATUS "Leaving out the tokenizer: PCRE2 or utf8proc was not found")
  return()
endif()

file(GLOB tokenizer_sources CONFIGURE_DEPENDS src/tokenizer/*.cpp)
mind_add_library(tokenizer "MIND's byte-level BPE tokenizer" ${tokenizer_sources})
target_include_directories(mind_tokenizer SYSTEM PRIVATE ${MIND_PCRE2_INCLUDE_DIR} ${MIND_UTF8PROC_INCLUDE_DIR})
target_link_libraries(mind_tokenizer PUBLIC mind
  PRIVATE mind::tokenizer_libraries $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
