# Each folder here is one Check program, tests/test-FOLDER. A folder's optional target.cmake adjusts `${target}`.
pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
  message(STATUS "Check is not installed: the unit tests are not built")
  return()
endif()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
list(TRANSFORM suites REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)

foreach(folder ${folders})
  set(target test-${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_executable(${target} main.c ${sources})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(${target} PRIVATE TENON_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               TENON_BINARY_DIR="${PROJECT_BINARY_DIR}")
  include(${folder}/target.cmake OPTIONAL)
  target_link_libraries(${target} PRIVATE tenon-core PkgConfig::CHECK)
  add_test(NAME ${folder} COMMAND ${target})
endforeach()

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME layering COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/layering.py)
endif()

# This only links if no part of the core needs LLVM or a folder above it.
file(CONFIGURE OUTPUT core_alone.c CONTENT "int main(void) { return 0; }\n")
add_executable(core-alone ${CMAKE_CURRENT_BINARY_DIR}/core_alone.c)
set_target_properties(core-alone PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(core-alone PRIVATE -Wl,--whole-archive tenon-core -Wl,--no-whole-archive)

# The longest tests start first.
set_tests_properties(values rules PROPERTIES COST 1000)
