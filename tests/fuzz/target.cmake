set(transport ${PROJECT_SOURCE_DIR}/src/cli/stream.c)
target_sources(${target} PRIVATE ${transport})
target_link_libraries(${target} PRIVATE tenon-service)

# tests/fuzz/run.py configures a tree like this.
if(TENON_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(tenon-fuzz fuzz/libfuzzer/entry.c fuzz/readers.c ${transport})
  target_link_libraries(tenon-fuzz PRIVATE tenon-service)
  target_link_options(tenon-fuzz PRIVATE -fsanitize=fuzzer)
endif()
