# Defines mind::tokenizer_libraries if PCRE2 and utf8proc are found. The installed package uses this file too.

find_library(MIND_PCRE2_LIBRARY pcre2-8)
find_library(MIND_UTF8PROC_LIBRARY utf8proc)
if(MIND_PCRE2_LIBRARY AND MIND_UTF8PROC_LIBRARY AND NOT TARGET mind::tokenizer_libraries)
  add_library(mind::tokenizer_libraries INTERFACE IMPORTED)
  target_link_libraries(mind::tokenizer_libraries INTERFACE ${MIND_PCRE2_LIBRARY} ${MIND_UTF8PROC_LIBRARY})
endif()
