# Each kernel becomes a code object, and that the elements of an array in C.
find_program(HIPCC hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
if(NOT HIPCC)
  message(FATAL_ERROR "hipcc was not found: install ROCm, or set HIPCC")
endif()
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/embed.cmake" CONTENT [[
file(READ ${kernel}.hsaco bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${kernel}.inc "${bytes}\n")
]])
foreach(kernel IN ITEMS @KERNELS@)
  add_custom_command(OUTPUT ${kernel}.inc DEPENDS ${kernel}.hip VERBATIM
    COMMAND "${HIPCC}" --genco @HIP_OPTIONS@ "${PROJECT_SOURCE_DIR}/${kernel}.hip" -o ${kernel}.hsaco
    COMMAND "${CMAKE_COMMAND}" -Dkernel=${kernel} -P embed.cmake)
  target_sources(model_library PRIVATE "${PROJECT_BINARY_DIR}/${kernel}.inc")
endforeach()
target_include_directories(model_library PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(model_library PRIVATE ${CMAKE_DL_LIBS})
