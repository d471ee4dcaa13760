# Runs lit/ through CTest, with LLVM's lit and FileCheck. Debian and Ubuntu keep both under /usr/lib/llvm-N.

file(GLOB llvm_roots /usr/lib/llvm-*)
list(SORT llvm_roots COMPARE NATURAL ORDER DESCENDING)
find_program(TENON_FILECHECK NAMES FileCheck HINTS ${LLVM_TOOLS_BINARY_DIR} PATHS ${llvm_roots} PATH_SUFFIXES bin)
find_file(TENON_LIT NAMES lit.py lit llvm-lit PATHS ${llvm_roots} ENV PATH NO_DEFAULT_PATH
          PATH_SUFFIXES build/utils/lit bin)
find_package(Python3 COMPONENTS Interpreter)
if(NOT TENON_FILECHECK OR NOT TENON_LIT OR NOT Python3_FOUND)
  message(STATUS "lit, FileCheck or Python is not installed: the tests in lit/ do not run")
  return()
endif()

get_filename_component(TENON_LLVM_TOOLS ${TENON_FILECHECK} REALPATH)
get_filename_component(TENON_LLVM_TOOLS ${TENON_LLVM_TOOLS} DIRECTORY)
configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${Python3_EXECUTABLE} ${TENON_LIT} --succinct --verbose ${PROJECT_BINARY_DIR}/lit)

# build/bin/tenon-lit PATH... runs the tests at those paths of the source tree.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/bin/tenon-lit @ONLY CONTENT [[#!/bin/sh
exec "@Python3_EXECUTABLE@" "@TENON_LIT@" --succinct --verbose --param "build=@PROJECT_BINARY_DIR@" "$@"
]])
file(CHMOD ${PROJECT_BINARY_DIR}/bin/tenon-lit PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
     WORLD_READ WORLD_EXECUTE)
