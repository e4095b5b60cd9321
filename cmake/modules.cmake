# The loadable modules of the CPU backends llvm and mlir, and how the library finds them.

set(mind_module_folder_source ${PROJECT_SOURCE_DIR}/src/device/cpu/module_folder.cpp)
set_source_files_properties(${mind_module_folder_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# LLVM's own CMake package needs the C language, curl and libedit, and links MLIR to the shared LLVM.
option(MIND_BUILD_MODULES "Build the CPU backends llvm and mlir, if LLVM 19 and MLIR 19 are found" ON)
find_program(MIND_LLVM_CONFIG NAMES llvm-config-19 llvm-config)
function(mind_ask_llvm result)
  execute_process(COMMAND ${MIND_LLVM_CONFIG} ${ARGN}
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

if(NOT MIND_BUILD_MODULES OR CMAKE_CROSSCOMPILING)
  return()
endif()
mind_ask_llvm(llvm_version --version)
mind_ask_llvm(llvm_archives --link-static --libfiles native orcjit passes)
if(NOT llvm_version MATCHES "^19\\." OR NOT llvm_archives)
  message(STATUS "Leaving out the CPU backends llvm and mlir: LLVM 19 and its static libraries were not found")
  return()
endif()
mind_ask_llvm(llvm_include_dir --includedir)
mind_ask_llvm(llvm_library_dir --libdir)
mind_ask_llvm(llvm_system_libraries --link-static --system-libs)
mind_ask_llvm(llvm_has_rtti --has-rtti)
# llvm-config also lists libraries that the modules don't use, and one whose development package LLVM's doesn't bring.
list(FILTER llvm_system_libraries EXCLUDE REGEX "z3|xml2")
list(TRANSFORM llvm_system_libraries REPLACE "^-lzstd$" "-l:libzstd.so.1")

# LLVM is linked statically. The module then runs where LLVM is not installed, shares no state with another LLVM in the
# process, and can outlive the destructors of statics (src/modules/boundary.cpp).
function(mind_add_module name)
  set(target mind_${name})
  file(GLOB sources CONFIGURE_DEPENDS src/modules/*.cpp src/modules/${name}/*.cpp)
  add_library(${target} MODULE ${sources})
  mind_configure_target(${target})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)
  target_include_directories(${target} PRIVATE src)
  target_include_directories(${target} SYSTEM PRIVATE ${llvm_include_dir})
  # The time goes to LLVM's own code, so optimising the module's would only slow the build.
  target_compile_options(${target} PRIVATE -O0 $<$<NOT:$<BOOL:${llvm_has_rtti}>>:-fno-rtti>)
  target_link_libraries(${target} PRIVATE -Wl,--start-group ${ARGN} ${llvm_archives} -Wl,--end-group
    ${llvm_system_libraries} Threads::Threads)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/modules/exports.map
    LINKER:--wrap=__cxa_atexit,-z,nodelete,--gc-sections,--as-needed $<$<CONFIG:Release,MinSizeRel>:-s>)
  add_dependencies(mind ${target})
  if(MIND_INSTALL)
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/mind)
  endif()
endfunction()

mind_add_module(llvm)

if(EXISTS ${llvm_include_dir}/mlir-c/IR.h AND EXISTS ${llvm_library_dir}/libMLIRCAPIIR.a)
  file(GLOB mlir_archives ${llvm_library_dir}/libMLIR*.a)
  mind_add_module(mlir ${mlir_archives})
else()
  message(STATUS "Leaving out the CPU backend mlir: MLIR 19 and its static libraries were not found")
endif()

# A shared library finds the modules from its own path. A static one ends up in a program anywhere, so it holds theirs.
get_target_property(mind_type mind TYPE)
if(mind_type STREQUAL SHARED_LIBRARY)
  set(mind_module_folder bin)
else()
  set(mind_module_folder ${PROJECT_BINARY_DIR}/bin)
endif()
set_source_files_properties(${mind_module_folder_source} PROPERTIES
  COMPILE_DEFINITIONS MIND_MODULE_FOLDER="${mind_module_folder}")

# Only the installation knows its prefix, so it replaces that path in the archive.
if(MIND_INSTALL AND mind_type STREQUAL STATIC_LIBRARY)
  string(CONFIGURE [[
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE mind_libraries)
    cmake_path(APPEND mind_libraries "@CMAKE_INSTALL_LIBDIR@")
    set(mind_modules "${mind_libraries}/mind")
    # A tarball may be unpacked anywhere, and the folder in which CPack fills it must not be searched.
    if(mind_libraries MATCHES "/_CPack_Packages/")
      set(mind_modules "@mind_libraries_from_programs@/mind")
    endif()
    set(mind_member "$ENV{DESTDIR}${mind_libraries}/module_folder.cpp.o")
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "@CMAKE_CXX_COMPILER@" -fPIC -c "@mind_module_folder_source@"
      "-DMIND_MODULE_FOLDER=\"${mind_modules}\"" -o "${mind_member}")
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "@CMAKE_AR@" rs
      "$ENV{DESTDIR}${mind_libraries}/$<TARGET_FILE_NAME:mind>" "${mind_member}")
    file(REMOVE "${mind_member}")
  ]] mind_record_prefix @ONLY)
  install(CODE "${mind_record_prefix}")
endif()
