# Each folder of the source is a library. It may include only the libraries that it names under
# USES, and those that they use. Those must have been declared before it, so there are no cycles.
# tests/check-includes holds the includes against the list that is written here.
set(iop_library_list ${CMAKE_BINARY_DIR}/libraries.txt)
file(WRITE ${iop_library_list} "")

function(iop_warn target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
                         $<$<BOOL:${IOP_WERROR}>:-Werror>)
endfunction()

# The target of runtime/base is runtime.base. LINKS names libraries that are not ours, and FOLDERS
# those below it that belong to it.
function(iop_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" "USES;LINKS;FOLDERS")
  string(REPLACE / . target ${folder})
  string(REPLACE / . used "${its_USES}")
  foreach(other ${used})
    if(NOT TARGET ${other})
      message(FATAL_ERROR "${folder} uses ${other}, which is not declared before it")
    endif()
  endforeach()
  set(patterns . ${its_FOLDERS})
  list(TRANSFORM patterns REPLACE ".+" ${PROJECT_SOURCE_DIR}/${folder}/\\0/*.c)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${used} ${its_LINKS})
  iop_warn(${target})
  set_property(GLOBAL APPEND PROPERTY iop_libraries ${target})
  string(JOIN " " line ${folder} ${its_USES})
  file(APPEND ${iop_library_list} "${line}\n")
endfunction()

# The folders in the present one, such as sinks/csv.
function(iop_plugin_folders result)
  file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *)
  list(FILTER folders EXCLUDE REGEX "[.]")
  set(${result} ${folders} PARENT_SCOPE)
endfunction()
