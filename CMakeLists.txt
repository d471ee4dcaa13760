cmake_minimum_required(VERSION 3.22)
project(tenon VERSION 0.1.0 LANGUAGES C DESCRIPTION "Dtype and shape inference, and a compiler, for PyTorch programs")

option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_TESTS "Build the tests, if Check is installed" ON)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions guard our own invariants and cost little, so releases keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TENON_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include
                    ${PROJECT_BINARY_DIR}/generated)
if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)

include(cmake/core.cmake)
include(cmake/backend.cmake OPTIONAL)
include(cmake/program.cmake OPTIONAL)
include(cmake/library.cmake OPTIONAL)

if(TENON_TESTS)
  enable_testing()
  add_subdirectory(tests)
  include(cmake/lit.cmake OPTIONAL)
endif()
