# The tests of packaging. package/common.sh says what they get.

set(components "")
foreach(component tokenizer onnx)
  if(TARGET mind::${component})
    list(APPEND components ${component})
  endif()
endforeach()
list(JOIN components " " components)

set(environment BUILD=${PROJECT_BINARY_DIR} CONFIG=$<CONFIG> "COMPONENTS=${components}" WERROR=${MIND_WERROR}
  CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
  "CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}" MIND_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

function(mind_add_package_test name)
  add_test(NAME package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/${name}.sh ${ARGN})
  set_tests_properties(package.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 1200)
endfunction()

mind_add_package_test(fetched)
if(MIND_INSTALL)
  mind_add_package_test(installed)
  mind_add_package_test(packed)
  # Each writes install_manifest.txt.
  set_tests_properties(package.installed package.packed PROPERTIES RESOURCE_LOCK install)
endif()
if(CMAKE_BUILD_TYPE MATCHES "^(Release|MinSizeRel)$" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|-coverage")
  mind_add_package_test(size $<TARGET_FILE:mind> ${mind_shared_link_options})
endif()
