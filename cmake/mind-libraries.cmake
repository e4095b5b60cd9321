# The outside libraries that components link. The installed package uses this file too.

set(mind_tokenizer_needs pcre2-8 utf8proc)
set(mind_onnx_needs protobuf-lite)
set(mind_dist_needs mpi)

# Defines mind::COMPONENT_libraries if all are found. MIND_PROTOBUF_LITE_LIBRARY and its like override the search.
function(mind_find_libraries component)
  set(files "")
  foreach(name IN LISTS mind_${component}_needs)
    string(MAKE_C_IDENTIFIER MIND_${name}_LIBRARY variable)
    string(TOUPPER ${variable} variable)
    # With the archives, MIND's own programs run on a machine that lacks these libraries, or has other versions.
    if(mind_IS_TOP_LEVEL AND NOT BUILD_SHARED_LIBS)
      list(PREPEND name lib${name}.a)
    endif()
    find_library(${variable} NAMES ${name} NO_CACHE)
    if(NOT ${variable})
      return()
    endif()
    list(APPEND files ${${variable}})
  endforeach()
  if(NOT TARGET mind::${component}_libraries)
    add_library(mind::${component}_libraries INTERFACE IMPORTED)
    target_link_libraries(mind::${component}_libraries INTERFACE ${files})
  endif()
endfunction()
