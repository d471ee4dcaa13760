# The Python package. In a build tree, PYTHONPATH=build/python imports it; pip builds it into a wheel.

find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_Development.Module_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "Python's headers are missing: install python3-dev")
  endif()
  message(STATUS "Python's headers are not installed: the Python package is not built")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tenon)
add_library(tenon-python MODULE python/call.c python/memory.c)
target_link_libraries(tenon-python PRIVATE tenon-shared Python3::Module)
set_target_properties(tenon-python PROPERTIES PREFIX "" OUTPUT_NAME _call SUFFIX .abi3.so
                                              LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS tenon-python DESTINATION tenon COMPONENT wheel)
  install(TARGETS tenon-program DESTINATION tenon/bin COMPONENT wheel)
  install(PROGRAMS ${TENON_SCRIPTS} DESTINATION tenon/bin COMPONENT wheel)
  install(TARGETS tenon-shared DESTINATION tenon/lib COMPONENT wheel)
  if(TARGET tenon-llvm)
    install(TARGETS tenon-llvm DESTINATION tenon/lib COMPONENT wheel)
  endif()
  return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS python/tenon/*.py)
foreach(path ${modules} ${PROJECT_SOURCE_DIR}/python/tenon/_tiles ${PROJECT_SOURCE_DIR}/python/tenon/_tracing
        ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
# This is how torch.compile finds the back end.
file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: tenon\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\ntenon = tenon.backend:compile_graph\n")
