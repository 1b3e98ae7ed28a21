# The libraries that `iopulse trace` preloads. They run inside other people's programs, so they link
# only the C library, and never a sanitizer. They pass all arguments as 64-bit words.
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

foreach(layer posix mpi)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.c)
  add_library(iopulse-${layer} SHARED ${sources})
  set_target_properties(iopulse-${layer} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/iopulse)
  target_compile_options(iopulse-${layer} PRIVATE -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE
                         -ftls-model=initial-exec)
  target_link_options(iopulse-${layer} PRIVATE -fno-sanitize=all LINKER:-z,now,--as-needed)
  target_link_libraries(iopulse-${layer} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  iop_warn(iopulse-${layer})
  add_dependencies(tools.tracer iopulse-${layer})
  # `iopulse trace` looks for them from its own folder, so an installation can be moved.
  install(TARGETS iopulse-${layer} DESTINATION lib/iopulse COMPONENT server)
endforeach()
target_link_libraries(iopulse-mpi PRIVATE iopulse-posix)
set_target_properties(iopulse-mpi PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
