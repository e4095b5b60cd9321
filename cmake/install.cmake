# The installed package: find_package(mind), then link mind::mind.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mind)
write_basic_package_version_file(mind-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS mind EXPORT mind-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/mind TYPE INCLUDE)
install(EXPORT mind-targets NAMESPACE mind:: DESTINATION ${package_dir})
install(FILES cmake/mind-config.cmake ${PROJECT_BINARY_DIR}/mind-config-version.cmake DESTINATION ${package_dir})
