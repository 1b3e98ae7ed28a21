iop_plugin_folders(folders)
foreach(folder ${folders})
  iop_library(${folder} FOLDERS rules USES runtime/alerts runtime/trends)
endforeach()
