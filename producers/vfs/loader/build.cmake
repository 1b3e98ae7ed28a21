# Compiles the BPF program of the vfs source, and puts it into the programs as an array. It needs
# clang and the headers of libbpf. libbpf itself is loaded only when the source is used.
find_program(IOP_CLANG NAMES clang clang-19)
pkg_check_modules(libbpf QUIET libbpf>=1.0)
set(loader ${CMAKE_CURRENT_LIST_DIR})
if(NOT IOP_BPF OR NOT IOP_CLANG OR NOT libbpf_FOUND)
  message(STATUS "Building without the vfs source, which needs clang and libbpf 1.0 or later")
  target_sources(producers.vfs PRIVATE ${loader}/absent.c)
  return()
endif()

set(object ${CMAKE_BINARY_DIR}/generated/vfs_program.o)
set(numbers ${CMAKE_BINARY_DIR}/generated/vfs_program.inc)
file(GLOB program CONFIGURE_DEPENDS ${loader}/../bpf/*)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/generated)
list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE includes)
add_custom_command(
  OUTPUT ${numbers}
  COMMAND ${IOP_CLANG} -target bpf -mcpu=v2 -O2 -g -Wall -Wextra -Wconversion -Wshadow
          $<$<BOOL:${IOP_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
          -fdebug-compilation-dir=. -I. ${includes}
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c producers/vfs/bpf/program.c -o ${object}
  COMMAND ${CMAKE_COMMAND} -DFROM=${object} -DTO=${numbers} -P ${loader}/embed.cmake
  DEPENDS ${program} ${loader}/../counts.h
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND_EXPAND_LISTS)
target_sources(producers.vfs PRIVATE ${loader}/hooks.c ${loader}/libbpf.c ${loader}/program.c
                                     ${numbers})
target_include_directories(producers.vfs PRIVATE ${CMAKE_BINARY_DIR}/generated
                                                 ${libbpf_INCLUDE_DIRS})
target_link_libraries(producers.vfs PRIVATE ${CMAKE_DL_LIBS})
