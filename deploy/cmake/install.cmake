# What is installed. Each of the components agent, server and devel is a package.
include(GNUInstallDirs)
set(iop_data ${CMAKE_INSTALL_DATADIR}/iopulse)

# The page is what the program prints with the flag.
function(iop_install_manual component program flag page)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  string(REGEX MATCH ".$" section ${page})
  add_custom_command(TARGET ${program} POST_BUILD COMMAND ${program} ${flag} > ${page}
                     BYPRODUCTS ${page} VERBATIM)
  install(FILES ${CMAKE_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
          COMPONENT ${component})
endfunction()

# Each package has the licence, under the name and in the folder that Debian gives it.
function(iop_install_licence component package)
  install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${package}
          COMPONENT ${component})
endfunction()

function(iop_install_program component program)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" "UNITS;SETTINGS")
  install(TARGETS ${program} COMPONENT ${component})
  iop_install_licence(${component} ${program})
  iop_install_manual(${component} ${program} --manual ${program}.1)
  iop_install_manual(${component} ${program} --manual=settings ${program}.conf.5)
  install(FILES deploy/completion/bash RENAME ${program} COMPONENT ${component}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES deploy/completion/zsh RENAME _${program} COMPONENT ${component}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${iop_zsh_folder})
  install(FILES deploy/systemd/iopulse-${component}.sysusers RENAME iopulse-${component}.conf
          DESTINATION lib/sysusers.d COMPONENT ${component})
  list(TRANSFORM its_UNITS REPLACE ".+" "deploy/systemd/iopulse-\\0.service")
  install(FILES ${its_UNITS} DESTINATION lib/systemd/system COMPONENT ${component})
  # Only a package manager can keep a site's changes, so a plain install stays out of /etc.
  list(TRANSFORM its_SETTINGS PREPEND deploy/etc/)
  install(FILES ${its_SETTINGS} DESTINATION ${iop_data}/etc COMPONENT ${component})
  install(FILES ${its_SETTINGS} DESTINATION /etc/iopulse COMPONENT ${component}_etc EXCLUDE_FROM_ALL)
endfunction()

# Debian's zsh looks for site-functions only below /usr/local.
set(iop_zsh_folder site-functions)
if(EXISTS /etc/debian_version)
  set(iop_zsh_folder vendor-completions)
endif()

iop_install_program(agent iopulse-agent UNITS agent feed SETTINGS agent.conf feed.conf)
install(PROGRAMS deploy/slurm/iopulse-hook TYPE SBIN COMPONENT agent)
install(PROGRAMS deploy/exec/nfs-server DESTINATION ${iop_data}/exec COMPONENT agent)
install(FILES deploy/systemd/lustre.conf deploy/systemd/gpfs.conf deploy/systemd/vfs.conf
        DESTINATION ${iop_data}/systemd
        COMPONENT agent)

if(IOP_AGENT_ONLY)
  return()
endif()

iop_install_program(server iopulse UNITS processor dashboard SETTINGS server.conf)
install(FILES deploy/systemd/iopulse-probe@.service deploy/systemd/iopulse-probe@.timer
        DESTINATION lib/systemd/system COMPONENT server)
install(FILES deploy/slurm/iopulse-probe.sbatch DESTINATION ${iop_data}/slurm COMPONENT server)
install(FILES deploy/grafana/iopulse.json DESTINATION ${iop_data}/grafana COMPONENT server)
install(DIRECTORY docs schemas TYPE DOC COMPONENT server FILES_MATCHING PATTERN *.md PATTERN *.png
        PATTERN *.svg REGEX "docs/examples/.*[.]c$" PATTERN golden EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC COMPONENT server)

include(runtime/external/install.cmake)
iop_install_licence(devel iopulse-dev)
