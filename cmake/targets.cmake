# Settings for MIND's own targets. All are private, so none reaches a project that uses MIND.

function(mind_configure_target target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra $<$<BOOL:${MIND_WERROR}>:-Werror>
    # The interpreter is the oracle for every kernel: the host compiler must not fuse its arithmetic.
    -ffp-contract=off
    $<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O2>)
endfunction()

# Programs go to one folder, bin/, which can be copied to another machine as it is.
function(mind_add_program name)
  add_executable(${name} ${ARGN})
  mind_configure_target(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# Compiles the sources in each folder as one unit. Most of a file's time goes to the templates that all of them use.
function(mind_unite_folders target)
  if(NOT MIND_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(folder ${path} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
