cmake_minimum_required(VERSION 3.18)
project(iopulse VERSION 0.1.0 LANGUAGES C)

option(IOP_WERROR "Make warnings in the source errors" OFF)
option(IOP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(IOP_POSTGRES "Store in PostgreSQL too, if libpq 14 or later is found" ON)
option(IOP_FUZZ "Build iopulse-fuzz, with both sanitizers; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
include_directories(${PROJECT_SOURCE_DIR} runtime/outside/include)
add_compile_definitions(_GNU_SOURCE IOP_VERSION="${PROJECT_VERSION}")
# Fused multiply-adds would round differently from one machine to the next.
add_compile_options(-ffp-contract=off)
if(IOP_FUZZ)
  set(IOP_SANITIZE ON)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(IOP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# Every sample passes through small functions in many files.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT IOP_SANITIZE)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# Not through pkg-config, because Debian 13's file for msgpack-c has relative paths.
find_path(msgpack_headers msgpack.h REQUIRED)
find_library(msgpack_library NAMES msgpack-c msgpackc REQUIRED)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=1.6)
foreach(library libuv inih jansson sqlite3 libcurl libarchive libmicrohttpd zlib)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

function(iop_warn target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
                         $<$<BOOL:${IOP_WERROR}>:-Werror>)
endfunction()

# One archive: the linker takes from it only what a program's list of plugins and commands needs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS schemas/*.c runtime/*.c producers/*.c processors/*.c
     sinks/*.c tools/cli/*.c tools/doctor/*.c tools/serve/*.c tools/synth/*.c tools/verify/*.c
     tools/simulator/*.c tools/views/*.c
     tools/tracer/planning.c)
list(FILTER sources EXCLUDE REGEX "/sinks/database/postgres/[^/]*$")
add_library(iopulse_parts STATIC ${sources})
target_include_directories(iopulse_parts SYSTEM PUBLIC ${msgpack_headers})
target_link_libraries(iopulse_parts PUBLIC ${msgpack_library} PkgConfig::rdkafka PkgConfig::libuv
                      PkgConfig::inih Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(iopulse_parts PRIVATE ${jansson_INCLUDE_DIRS} ${sqlite3_INCLUDE_DIRS}
                           ${libcurl_INCLUDE_DIRS} ${libarchive_INCLUDE_DIRS}
                           ${libmicrohttpd_INCLUDE_DIRS} ${zlib_INCLUDE_DIRS})
iop_warn(iopulse_parts)

add_library(iopulse_full INTERFACE)
target_link_libraries(iopulse_full INTERFACE iopulse_parts PkgConfig::jansson PkgConfig::sqlite3
                      PkgConfig::libcurl PkgConfig::libarchive PkgConfig::libmicrohttpd
                      PkgConfig::zlib)

if(IOP_POSTGRES)
  pkg_check_modules(libpq IMPORTED_TARGET libpq>=14)
endif()
if(IOP_POSTGRES AND libpq_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS sinks/database/postgres/*.c)
  target_sources(iopulse_parts PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES INCLUDE_DIRECTORIES "${libpq_INCLUDE_DIRS}")
  set_source_files_properties(sinks/database/connection.c
                              PROPERTIES COMPILE_DEFINITIONS IOP_HAS_POSTGRES)
  target_link_libraries(iopulse_full INTERFACE PkgConfig::libpq)
endif()

file(GLOB sources CONFIGURE_DEPENDS tools/iopulse/*.c)
add_executable(iopulse ${sources})
target_link_libraries(iopulse PRIVATE iopulse_full)
iop_warn(iopulse)

file(GLOB sources CONFIGURE_DEPENDS tools/agent/*.c)
add_executable(iopulse-agent ${sources})
target_link_libraries(iopulse-agent PRIVATE iopulse_parts)
iop_warn(iopulse-agent)

add_subdirectory(tools/tracer)
add_subdirectory(tools/probe)
include(deploy/cmake/install.cmake)

option(IOP_TESTS "Build the unit tests, which need cmocka" OFF)
if(IOP_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(IOP_TESTS OR IOP_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
