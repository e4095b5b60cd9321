# The component mind::dist. Without MPI it is still built, so that a program runs as a world of one.

file(GLOB dist_sources CONFIGURE_DEPENDS src/dist/*.cpp)
mind_add_library(dist "Collectives and data-parallel training for MIND" ${dist_sources})
target_link_libraries(mind_dist PUBLIC mind PRIVATE Threads::Threads)

mind_find_libraries(dist)
find_path(MIND_MPI_INCLUDE_DIR mpi.h PATH_SUFFIXES mpi openmpi)
if(NOT (TARGET mind::dist_libraries AND MIND_MPI_INCLUDE_DIR))
  message(STATUS "Leaving out MPI, which was not found: mind::dist is a world of one")
  set(mind_has_mpi FALSE)
  set(mind_dist_needs "")
  return()
endif()
set(mind_has_mpi TRUE)
target_compile_definitions(mind_dist PRIVATE MIND_HAS_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_include_directories(mind_dist SYSTEM PRIVATE ${MIND_MPI_INCLUDE_DIR})
target_link_libraries(mind_dist PRIVATE mind::dist_libraries)
