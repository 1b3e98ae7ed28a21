# Each FOLDER/test_NAME.c has a main of its own and is one test for ctest. Linking is the slow part
# of a build, so all go into one program, in which that main is renamed FOLDER_NAME.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
add_executable(unit-tests main.c ${sources})
target_link_libraries(unit-tests PRIVATE ${iop_libraries} PkgConfig::cmocka)
target_compile_definitions(unit-tests PRIVATE GOLDEN="${PROJECT_SOURCE_DIR}/tests/golden")
target_include_directories(unit-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

set(suites "")
foreach(source ${sources})
  if(source MATCHES "^(.+)/test_(.+)\\.c$")
    set(suite ${CMAKE_MATCH_1}_${CMAKE_MATCH_2})
    set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS main=${suite})
    string(APPEND suites "SUITE(${suite})\n")
    add_test(NAME ${suite} COMMAND unit-tests ${suite})
  endif()
endforeach()
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/suites.def CONTENT "${suites}")
