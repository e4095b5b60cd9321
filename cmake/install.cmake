# The installed libraries and headers, and their packages for CMake and pkg-config. The prefix may be moved.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH mind_libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# Writes mind.pc or mind-COMPONENT.pc. Only one kind of library is installed, so a static one needs no --static.
function(mind_install_pkg_config target)
  string(REPLACE _ - name ${target})
  get_target_property(description ${target} MIND_DESCRIPTION)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  get_target_property(requires ${target} LINK_LIBRARIES)
  list(FILTER requires INCLUDE REGEX "^mind(_[a-z]+)?$")
  list(TRANSFORM requires REPLACE _ -)
  list(JOIN requires ", " requires)

  set(libraries "")
  if(BUILD_SHARED_LIBS AND NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set(libraries [[-Wl,-rpath,${libdir}]])
  elseif(NOT BUILD_SHARED_LIBS)
    set(mind_needs z pthread ${CMAKE_DL_LIBS} ${mind_cxx_runtime})
    set(libraries ${${target}_needs})
    list(TRANSFORM libraries PREPEND -l REGEX "^[^/]")
    list(JOIN libraries " " libraries)
  endif()
  configure_file(cmake/mind.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(mind_targets "")
foreach(target mind mind_tokenizer mind_onnx mind_language mind_loader mind_c mind_dist mind_serve)
  if(TARGET ${target})
    list(APPEND mind_targets ${target})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
    mind_install_pkg_config(${target})
  endif()
endforeach()
install(TARGETS ${mind_targets} EXPORT mind-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/mind TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mind)
get_target_property(mind_type mind TYPE)
configure_file(cmake/mind-config.cmake.in mind-config.cmake @ONLY)
write_basic_package_version_file(mind-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT mind-targets NAMESPACE mind:: DESTINATION ${package_dir})
install(FILES cmake/mind-libraries.cmake ${PROJECT_BINARY_DIR}/mind-config.cmake
  ${PROJECT_BINARY_DIR}/mind-config-version.cmake DESTINATION ${package_dir})
