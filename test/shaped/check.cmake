# Compiles mistakes.cpp with each of COMPILERS, without its mistakes and with them. The first must pass. The second must
# give one error for each "// fails:" comment and no other, with the cause and both numbers in its first lines.
set(source ${CMAKE_CURRENT_LIST_DIR}/mistakes.cpp)
set(flags -std=c++20 -fsyntax-only -I${CMAKE_CURRENT_LIST_DIR}/../../include)
set(ENV{LC_ALL} C)
set(line "[^\n]*\n")
file(STRINGS ${source} expectations REGEX "// fails: ")
list(LENGTH expectations expected)

foreach(compiler IN LISTS COMPILERS)
  execute_process(COMMAND ${compiler} ${flags} -Wall -Wextra -Werror ${source} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${compiler} ${flags} -DMISTAKES ${source} ERROR_VARIABLE output)

  string(REGEX MATCHALL "error:" errors "${output}")
  list(LENGTH errors count)
  if(NOT count EQUAL expected)
    message(FATAL_ERROR "${compiler} gave ${count} errors, not ${expected}:\n${output}")
  endif()
  if(NOT output MATCHES "^(${line})?(${line})?(${line})?(${line})?(${line})?(${line})?[^\n]*error:")
    message(FATAL_ERROR "${compiler} printed more than six lines before the first error:\n${output}")
  endif()

  foreach(expectation IN LISTS expectations)
    string(REGEX MATCH "fails: (.*) \\| (.*) (.*)" _ "${expectation}")
    set(cause "${CMAKE_MATCH_1}")
    set(numbers "[^\n]*[('<]${CMAKE_MATCH_2}L?[ <=>!,]+${CMAKE_MATCH_3}L?[)'>]")
    # Clang has the numbers in the error itself, and GCC in the next note, perhaps below the quoted source.
    if(NOT output MATCHES "error: ${numbers}[^\n]*${cause}" AND
       NOT output MATCHES "error: [^\n]*${cause}${line}(${line}${line})?${numbers}")
      message(FATAL_ERROR "${compiler} didn't report${expectation}:\n${output}")
    endif()
  endforeach()
endforeach()
