# Only a probe that a launcher started loads this, so iopulse needs no MPI to start.
option(IOP_MPI "Let probes run across nodes, if MPI is found" ON)
if(IOP_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(IOP_MPI AND MPI_C_FOUND)
  add_library(iopulse-probe-mpi MODULE mpi/ranks.c)
  target_link_libraries(iopulse-probe-mpi PRIVATE MPI::MPI_C)
  set_target_properties(iopulse-probe-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/iopulse)
  iop_warn(iopulse-probe-mpi)
  add_dependencies(tools.probe iopulse-probe-mpi)
  install(TARGETS iopulse-probe-mpi DESTINATION lib/iopulse COMPONENT server)
endif()
