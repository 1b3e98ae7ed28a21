# Without IOP_FUZZ the targets are only compiled, so that the linters see them.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fuzz_targets OBJECT ${sources})
target_link_libraries(fuzz_targets PUBLIC ${iop_libraries})
iop_warn(fuzz_targets)

if(IOP_FUZZ)
  # The program itself is linked in, so that a producer in its list needs nothing more.
  get_target_property(sources iopulse SOURCES)
  add_executable(iopulse-fuzz ${sources})
  target_compile_definitions(iopulse-fuzz PRIVATE main=fuzz_program_main iop_main=fuzz_take_program)
  target_link_libraries(iopulse-fuzz PRIVATE fuzz_targets)
  target_link_options(iopulse-fuzz PRIVATE -fsanitize=fuzzer)
endif()
