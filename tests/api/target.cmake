if(NOT TARGET tenon-shared)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL TRUE)
  cmake_language(DEFER CALL set_tests_properties api PROPERTIES DISABLED TRUE)
  return()
endif()
target_link_libraries(${target} PRIVATE tenon-shared Threads::Threads)
if(TARGET tenon-llvm)
  target_compile_definitions(${target} PRIVATE TENON_HAS_BACKEND)
endif()
# A program that is not sanitized cannot link a library that is.
if(TARGET tenon-llvm AND NOT TENON_SANITIZE)
  add_test(NAME api-installed COMMAND ${CMAKE_CURRENT_LIST_DIR}/installed.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
                                      ${CMAKE_INSTALL_LIBDIR})
endif()
