# Installs MIND to a fresh prefix, then builds and runs this folder's project against it.

file(REMOVE_RECURSE ${WORK_DIR})
execute_process(
  COMMAND ${CMAKE_COMMAND} --install ${MIND_BUILD_DIR} --config ${CONFIG} --prefix ${WORK_DIR}/prefix
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_LIST_DIR} ${WORK_DIR}/build
          --build-generator ${GENERATOR}
          --build-options -DCMAKE_PREFIX_PATH=${WORK_DIR}/prefix -DCMAKE_CXX_COMPILER=${COMPILER}
                          -DCMAKE_CXX_FLAGS=${FLAGS} -DTOKENIZER=${TOKENIZER}
          --test-command consumer
  COMMAND_ERROR_IS_FATAL ANY)

# The modules are found in the prefix or beside the program, and neither in the build tree nor in the current folder.
file(GLOB modules RELATIVE ${MIND_BUILD_DIR}/bin ${MIND_BUILD_DIR}/bin/libmind_*.so)
file(GLOB_RECURSE consumer ${WORK_DIR}/build/consumer)
function(expect_of_backends expected)
  foreach(module IN LISTS modules)
    string(REGEX REPLACE "libmind_|\\.so" "" backend ${module})
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env PATH= MIND_DEVICE=cpu MIND_CPU_BACKEND=${backend} ${consumer}
      WORKING_DIRECTORY ${MIND_BUILD_DIR}/bin OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(NOT output MATCHES "${expected}")
      message(FATAL_ERROR "with ${backend}, expected '${expected}' but got: ${output}")
    endif()
  endforeach()
endfunction()

if(modules)
  file(GLOB_RECURSE installed ${WORK_DIR}/prefix/libmind_llvm.so)
  get_filename_component(folder "${installed}" DIRECTORY)
  if(EXISTS ${folder}/../libmind.a)
    file(STRINGS ${folder}/../libmind.a strings REGEX "/mind$")
    list(FIND strings ${folder} position)
    if(position EQUAL -1)
      message(FATAL_ERROR "libmind.a doesn't name ${folder}, which a program built without CMake needs")
    endif()
  endif()
  expect_of_backends("^5\\.0\n$")
  file(RENAME ${folder} ${WORK_DIR}/elsewhere)
  expect_of_backends("apt install llvm-19-dev.*clang, llvm, mlir and interp")
  get_filename_component(beside ${consumer} DIRECTORY)
  foreach(module IN LISTS modules)
    file(RENAME ${WORK_DIR}/elsewhere/${module} ${beside}/${module})
  endforeach()
  expect_of_backends("^5\\.0\n$")
endif()
file(REMOVE_RECURSE ${WORK_DIR})
