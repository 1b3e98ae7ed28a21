# Run by CPack. Its own search would look at every file, and so make a dependency of MPI.
function(iop_libraries_of program result)
  set(folder ${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages/shlibdeps)
  file(WRITE ${folder}/debian/control "")
  execute_process(COMMAND dpkg-shlibdeps -O ${CPACK_IOP_PROGRAMS}/${program}
                  WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE found ERROR_VARIABLE complaint)
  if(NOT found MATCHES "shlibs:Depends=([^\n]+)")
    message(FATAL_ERROR "dpkg-shlibdeps, of dpkg-dev, gave no libraries of ${program}. ${complaint}")
  endif()
  set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()

if(CPACK_GENERATOR STREQUAL DEB)
  iop_libraries_of(iopulse-agent libraries)
  set(CPACK_DEBIAN_AGENT_PACKAGE_DEPENDS "${libraries}, passwd")
  iop_libraries_of(iopulse libraries)
  set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "${libraries}, passwd, tzdata")
endif()
set(CPACK_RPM_SERVER_PACKAGE_REQUIRES tzdata)
