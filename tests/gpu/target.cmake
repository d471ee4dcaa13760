# With build/tests/simulator on LD_LIBRARY_PATH, any program takes the simulator for NVIDIA's driver.
file(GLOB simulator_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/simulator/*.c)
add_library(gpu-simulator SHARED ${simulator_sources})
set_target_properties(gpu-simulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/simulator)
target_compile_options(gpu-simulator PRIVATE -O2)
target_link_libraries(gpu-simulator PRIVATE tenon-core m)
target_link_options(gpu-simulator PRIVATE LINKER:--exclude-libs,ALL)

target_sources(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/backend/program.c)
target_link_libraries(${target} PRIVATE tenon-service gpu-simulator)
if(TARGET tenon-llvm AND NVPTX IN_LIST llvm_targets)
  add_dependencies(${target} tenon-llvm)
else()
  cmake_language(DEFER CALL set_tests_properties gpu PROPERTIES DISABLED TRUE)
endif()
