# The component mind::c. Nothing of C++ reaches those who link it, who may have enabled no language but C.

file(GLOB c_sources CONFIGURE_DEPENDS src/c/*.cpp)
mind_add_library(c "MIND's C interface" ${c_sources})
target_link_libraries(mind_c PRIVATE mind_loader)
target_compile_definitions(mind_c PRIVATE MIND_VERSION="${PROJECT_VERSION}")
# Unlike the C++ interface, this one keeps its binary form.
set_target_properties(mind_c PROPERTIES SOVERSION 0)

# What a C compiler doesn't link by itself.
set(mind_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER mind_cxx_runtime EXCLUDE REGEX "^(c|gcc.*)$")
list(REMOVE_DUPLICATES mind_cxx_runtime)
if(NOT BUILD_SHARED_LIBS)
  foreach(library IN LISTS mind_cxx_runtime)
    target_link_libraries(mind INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()
