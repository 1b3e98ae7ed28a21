add_library(msgpack INTERFACE)
target_include_directories(msgpack SYSTEM INTERFACE ${msgpack_headers})
target_link_libraries(msgpack INTERFACE ${msgpack_library})

iop_library(schemas FOLDERS records fields formats LINKS msgpack m)
