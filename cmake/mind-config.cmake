include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)

include("${CMAKE_CURRENT_LIST_DIR}/mind-targets.cmake")

# A static library holds the path at which its modules were installed. This overrides it, as the prefix may have moved.
get_target_property(mind_type mind::mind TYPE)
get_target_property(mind_library mind::mind LOCATION)
get_filename_component(mind_library_dir "${mind_library}" DIRECTORY)
if(mind_type STREQUAL STATIC_LIBRARY AND IS_DIRECTORY "${mind_library_dir}/mind")
  file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/mind_module_folder.cpp" CONTENT [[
extern "C" __attribute__((weak)) const char mind_module_folder[] = R"(@mind_library_dir@/mind)";
]] @ONLY)
  set_property(TARGET mind::mind PROPERTY INTERFACE_SOURCES "${CMAKE_BINARY_DIR}/mind_module_folder.cpp")
endif()

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/mind-tokenizer-targets.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/mind-tokenizer-libraries.cmake")
  if(TARGET mind::tokenizer_libraries)
    include("${CMAKE_CURRENT_LIST_DIR}/mind-tokenizer-targets.cmake")
    set(mind_tokenizer_FOUND TRUE)
  endif()
endif()

foreach(mind_component IN LISTS mind_FIND_COMPONENTS)
  if(mind_FIND_REQUIRED_${mind_component} AND NOT mind_${mind_component}_FOUND)
    set(mind_FOUND FALSE)
    set(mind_NOT_FOUND_MESSAGE "MIND was built without '${mind_component}', or a library that it needs is missing")
  endif()
endforeach()
