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
file(REMOVE_RECURSE ${WORK_DIR})
