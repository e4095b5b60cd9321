# `cpack` makes a tarball and, where Debian's tools are, a .deb.

set(CPACK_GENERATOR TGZ)
find_program(MIND_SHLIBDEPS dpkg-shlibdeps)
if(MIND_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
string(TOLOWER mind-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_CONTACT "The MIND project" CACHE STRING "The maintainer of the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# CPack would take the build folders too. `git archive` makes a tarball of the source.
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Libraries and headers for C++ and C, and the command mindc.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})
# Besides what dpkg-shlibdeps finds: a compiler, which also builds kernels, and the libraries that static ones need.
# The modules contain all that they need of LLVM.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | c++-compiler")
if(NOT BUILD_SHARED_LIBS)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", zlib1g-dev")
  if(TARGET mind::tokenizer)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libpcre2-dev, libutf8proc-dev")
  endif()
  if(TARGET mind::onnx)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libprotobuf-dev")
  endif()
  if(TARGET mind::serve)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcpp-httplib-dev, libgrpc++-dev")
  endif()
endif()

include(CPack)
