iop_plugin_folders(folders)
foreach(folder ${folders})
  iop_library(${folder} USES runtime/database runtime/http)
endforeach()
