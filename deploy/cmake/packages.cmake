# `cpack -G DEB` or `cpack -G RPM` in the build folder makes the packages in packages/.
set(CPACK_GENERATOR DEB)
set(CPACK_OUTPUT_FILE_PREFIX packages)
set(CPACK_PACKAGE_CONTACT "iopulse" CACHE STRING "Who made the packages, as NAME <ADDRESS>")
set(CPACK_PACKAGE_VENDOR iopulse)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "what each job does to each file system")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
set(CPACK_IOP_PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

set(CPACK_COMPONENTS_ALL agent agent_etc)
if(NOT IOP_AGENT_ONLY)
  list(APPEND CPACK_COMPONENTS_ALL server server_etc devel)
endif()
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_RELEASE_DIST ON)
# What a site's jobs load may need its MPI, which the packages are not to pull in.
set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude ^libmpi\n%global _build_id_links none")
foreach(folder sbin lib/systemd lib/systemd/system lib/sysusers.d share/man share/man/man1
        share/man/man5 share/bash-completion share/bash-completion/completions share/zsh
        share/zsh/${iop_zsh_folder} ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_LIBDIR}/cmake
        share/pkgconfig share/cmake)
  list(APPEND CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/${folder})
endforeach()

# The scripts of both formats are deploy/cmake/services.sh, and a line that calls it.
function(iop_write_script path call)
  file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/services.sh functions)
  file(WRITE ${path} "${functions}\n${call}\n")
endfunction()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/services.sh)

macro(iop_package component name description settings units timers)
  string(TOUPPER ${component} key)
  set(scripts ${CMAKE_BINARY_DIR}/scripts/${component})
  set(CPACK_COMPONENT_${key}_GROUP ${component})
  set(CPACK_COMPONENT_${key}_ETC_GROUP ${component})
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name})
  set(CPACK_DEBIAN_${key}_DESCRIPTION "${description}")
  set(CPACK_RPM_${key}_PACKAGE_NAME ${name})
  set(CPACK_RPM_${key}_PACKAGE_DESCRIPTION "${description}")
  set(CPACK_RPM_${key}_PACKAGE_REQUIRES_POST shadow-utils)

  file(WRITE ${scripts}/conffiles "")
  foreach(file ${settings})
    file(APPEND ${scripts}/conffiles "/etc/iopulse/${file}\n")
    list(APPEND CPACK_RPM_${key}_USER_FILELIST "%config(noreplace) /etc/iopulse/${file}")
  endforeach()
  iop_write_script(${scripts}/postinst "installed iopulse-${component} ${units}")
  iop_write_script(${scripts}/prerm "removing \"$1\" ${timers} ${units}")
  set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${scripts}/conffiles ${scripts}/postinst
      ${scripts}/prerm)
  set(CPACK_RPM_${key}_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
  set(CPACK_RPM_${key}_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
endmacro()

iop_package(agent iopulse-agent "The agent for each node, the job feed, and Slurm's hook."
            "agent.conf;feed.conf" "iopulse-agent iopulse-feed" "")
iop_package(server iopulse "The processors, replay, the dashboard and all other commands."
            server.conf "iopulse-processor iopulse-dashboard" iopulse-probe@.timer)

# It is loaded only when the vfs source is used.
set(CPACK_DEBIAN_AGENT_PACKAGE_RECOMMENDS libbpf1)
set(CPACK_RPM_AGENT_PACKAGE_SUGGESTS libbpf)

# libmunge is loaded only when a credential is made or checked.
set(CPACK_DEBIAN_SERVER_PACKAGE_SUGGESTS munge)
set(CPACK_RPM_SERVER_PACKAGE_SUGGESTS munge)

set(CPACK_DEBIAN_DEVEL_PACKAGE_NAME iopulse-dev)
set(CPACK_DEBIAN_DEVEL_DESCRIPTION "The files for building plugins.")
set(CPACK_RPM_DEVEL_PACKAGE_NAME iopulse-devel)
set(CPACK_RPM_DEVEL_PACKAGE_DESCRIPTION "${CPACK_DEBIAN_DEVEL_DESCRIPTION}")

include(CPack)
