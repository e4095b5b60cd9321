# The command mindc.

find_path(MIND_CLI11_INCLUDE_DIR CLI/CLI.hpp)
if(NOT (MIND_CLI11_INCLUDE_DIR AND TARGET mind::onnx))
  message(STATUS "Leaving out mindc, which needs CLI11 and protobuf")
  return()
endif()

file(GLOB mindc_sources CONFIGURE_DEPENDS tools/mindc/*.cpp)
mind_add_program(mindc ${mindc_sources})
add_executable(mind::mindc ALIAS mindc)
mind_unite_folders(mindc)
# CLI11 takes longer to compile than all the rest, and seldom needs to.
set_source_files_properties(tools/mindc/arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Os
  COMPILE_DEFINITIONS MIND_VERSION="${PROJECT_VERSION}")
target_include_directories(mindc PRIVATE src)
target_include_directories(mindc SYSTEM PRIVATE ${MIND_CLI11_INCLUDE_DIR})
target_link_libraries(mindc PRIVATE mind::language mind::loader mind::onnx fmt::fmt-header-only Threads::Threads)

if(NOT MIND_INSTALL)
  return()
endif()
install(TARGETS mindc EXPORT mind-targets)
if(BUILD_SHARED_LIBS)
  set_property(TARGET mindc APPEND PROPERTY INSTALL_RPATH $ORIGIN/${mind_libraries_from_programs})
else()
  # In place of the archive's path to the modules, which leads to the build's folder.
  file(CONFIGURE OUTPUT mindc_module_folder.cpp @ONLY CONTENT [[
extern "C" const char mind_module_folder[] = "@mind_libraries_from_programs@/mind";
]])
  target_sources(mindc PRIVATE ${PROJECT_BINARY_DIR}/mindc_module_folder.cpp)
endif()
