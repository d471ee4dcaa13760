# The `tenon` program, and tenon-service: the JSON-RPC and language servers behind it.

tenon_sources(service_sources src/service)
add_library(tenon-service STATIC ${service_sources})
target_link_libraries(tenon-service PUBLIC tenon-core)
target_compile_definitions(tenon-service PUBLIC TENON_VERSION="${PROJECT_VERSION}"
                                         PRIVATE TENON_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")

tenon_sources(cli_sources src/cli)
tenon_list_tables(commands.inc TN_COMMAND ${cli_sources})
add_executable(tenon-program ${cli_sources})
set_target_properties(tenon-program PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon-program PRIVATE tenon-service)
add_custom_command(TARGET tenon-program POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink tenon $<TARGET_FILE_DIR:tenon-program>/tenon-opt)
# Until every header has its code.
target_link_options(tenon-program PRIVATE -no-pie LINKER:--unresolved-symbols=ignore-all)
