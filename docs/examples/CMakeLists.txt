cmake_minimum_required(VERSION 3.18)
project(iopulse_examples C)

find_package(iopulse REQUIRED)

foreach(name producer processor sink)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE iopulse::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "")
endforeach()
