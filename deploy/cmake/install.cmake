# What is installed. Each component is a package: agent, server and devel.
include(GNUInstallDirs)

install(TARGETS iopulse-agent COMPONENT agent)
install(PROGRAMS deploy/slurm/iopulse-hook TYPE SBIN COMPONENT agent)

install(TARGETS iopulse COMPONENT server)
install(FILES deploy/grafana/iopulse.json DESTINATION ${CMAKE_INSTALL_DATADIR}/iopulse/grafana
        COMPONENT server)

include(runtime/outside/install.cmake)
