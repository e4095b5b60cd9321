# The command mindc.

find_path(MIND_CLI11_INCLUDE_DIR CLI/CLI.hpp)
if(NOT (MIND_CLI11_INCLUDE_DIR AND TARGET mind::onnx))
  message(STATUS "Leaving out mindc, which needs CLI11 and protobuf")
  return()
endif()

file(GLOB mindc_sources CONFIGURE_DEPENDS tools/mindc/*.cpp)
add_library(mindc_commands OBJECT ${mindc_sources})
mind_configure_target(mindc_commands)
mind_unite_folders(mindc_commands)
# CLI11 takes longer to compile than all the rest, and seldom needs to.
set_source_files_properties(tools/mindc/arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Os
  COMPILE_DEFINITIONS MIND_VERSION="${PROJECT_VERSION}")
target_include_directories(mindc_commands PUBLIC src INTERFACE tools/mindc)
target_include_directories(mindc_commands SYSTEM PRIVATE ${MIND_CLI11_INCLUDE_DIR})
target_link_libraries(mindc_commands
  PUBLIC mind::language mind::loader mind::onnx fmt::fmt-header-only Threads::Threads)

# tools/mindc/serve.h says why there are two programs.
set(mindc_programs mindc)
mind_add_program(mindc)
add_executable(mind::mindc ALIAS mindc)
target_link_libraries(mindc PRIVATE mindc_commands)
if(TARGET mind::serve)
  list(APPEND mindc_programs mindc-serve)
  mind_add_program(mindc-serve tools/mindc/serve/listen.cpp)
  target_link_libraries(mindc-serve PRIVATE mindc_commands mind::serve)
  add_dependencies(mindc mindc-serve)
endif()

if(NOT MIND_INSTALL)
  return()
endif()
install(TARGETS ${mindc_programs} EXPORT mind-targets)
if(BUILD_SHARED_LIBS)
  set_property(TARGET ${mindc_programs} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${mind_libraries_from_programs})
else()
  # In place of the archive's path to the modules, which leads to the build's folder.
  file(CONFIGURE OUTPUT mindc_module_folder.cpp @ONLY CONTENT [[
extern "C" const char mind_module_folder[] = "@mind_libraries_from_programs@/mind";
]])
  target_sources(mindc_commands PRIVATE ${PROJECT_BINARY_DIR}/mindc_module_folder.cpp)
endif()
