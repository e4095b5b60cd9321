# Settings for MIND's own targets. All are private, so none reaches a project that uses MIND.

function(mind_configure_target target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra $<$<BOOL:${MIND_WERROR}>:-Werror>
    # The interpreter is the oracle for every kernel: the host compiler must not fuse its arithmetic.
    -ffp-contract=off
    $<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O2>)
endfunction()

# Programs go to one folder, bin/, which can be copied to another machine as it is.
function(mind_add_program name)
  add_executable(${name} ${ARGN})
  mind_configure_target(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
