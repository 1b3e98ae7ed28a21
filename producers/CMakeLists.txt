# A live source is linked into the agent, so it may use less than one that only reads files.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../tools/plugins.def)
file(STRINGS ../tools/plugins.def live REGEX "^LIVE_SOURCE")
list(TRANSFORM live REPLACE ".* in (producers/[a-z_]+).*" "\\1")
list(TRANSFORM live REPLACE "LIVE_SOURCE\\((.*)\\).*" "producers/\\1")

iop_plugin_folders(folders)
foreach(folder ${folders})
  if(folder IN_LIST live)
    iop_library(${folder} USES runtime/parsing runtime/series)
    set_property(GLOBAL APPEND PROPERTY iop_live_sources ${folder})
  elseif(NOT IOP_AGENT_ONLY)
    iop_library(${folder} USES runtime/json runtime/series LINKS PkgConfig::sqlite3)
  endif()
endforeach()

include(vfs/loader/build.cmake)
