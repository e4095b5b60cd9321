# MIND_SANITIZE builds everything with Clang's sanitizers, and writes a C compiler that does the same to kernels.
set(MIND_SANITIZE "" CACHE STRING "address, which includes UBSan, or thread")
if(NOT MIND_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR NOT MIND_SANITIZE MATCHES "^(address|thread)$")
  message(FATAL_ERROR "MIND_SANITIZE is address or thread, and needs Clang")
endif()

set(sanitizer_flags -fsanitize=${MIND_SANITIZE} -fno-omit-frame-pointer)
if(MIND_SANITIZE STREQUAL address)
  # `function` would read in front of each kernel, and `vptr` is slow.
  list(APPEND sanitizer_flags -fsanitize=undefined -fno-sanitize=function,vptr -fno-sanitize-recover=all)
endif()
add_compile_options(${sanitizer_flags})
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# The tests replace operator new, and so does ThreadSanitizer, whose own then wins.
add_link_options(${sanitizer_flags} -Wl,--allow-multiple-definition)

# Kernels find the sanitizer's functions in the program that loads them.
list(JOIN sanitizer_flags " " flags)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/sanitized-cc
  CONTENT "#!/bin/sh\nexec '${CMAKE_CXX_COMPILER}' -x c \"$@\" -O1 ${flags}\n"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
