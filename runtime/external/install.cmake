# What a plugin from outside is built against. It works wherever it is installed or moved to.
include(CMakePackageConfigHelpers)
set(made ${PROJECT_BINARY_DIR}/devel)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/iopulse)

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/iopulse.pc.in ${made}/iopulse.pc @ONLY)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/iopulseConfig.cmake.in
                              ${made}/iopulseConfig.cmake INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(${made}/iopulseConfigVersion.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)

install(DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/include/iopulse TYPE INCLUDE COMPONENT devel)
install(FILES ${made}/iopulse.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig COMPONENT devel)
install(FILES ${made}/iopulseConfig.cmake ${made}/iopulseConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT devel)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/iopulse
        COMPONENT devel)
