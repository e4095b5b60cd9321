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

# Adds mind::NAME, static or shared as BUILD_SHARED_LIBS says. All but the core are components, whose files are
# libmind_NAME. Both kinds are compiled by the same commands, and so share a compiler cache.
function(mind_add_library name description)
  set(target mind_${name})
  if(name STREQUAL mind)
    set(target mind)
  endif()
  add_library(${target} ${ARGN})
  add_library(mind::${name} ALIAS ${target})
  mind_configure_target(${target})
  mind_unite_folders(${target})
  # C++ programs keep compiling, but options grow in size, so each minor release has a SONAME of its own.
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} MIND_DESCRIPTION "${description}"
    POSITION_INDEPENDENT_CODE ON DEFINE_SYMBOL ""
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
  if(BUILD_SHARED_LIBS)
    target_link_options(${target} PRIVATE ${mind_shared_link_options})
  endif()
  # Another project builds only the components that it links.
  if(NOT (target STREQUAL mind OR PROJECT_IS_TOP_LEVEL OR MIND_INSTALL))
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Never unloaded, as its worker threads outlive a dlclose. The build id keys the cache of generated source.
set(mind_shared_link_options -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
  -Wl,-Bsymbolic-functions,--gc-sections,--build-id,-z,nodelete)
