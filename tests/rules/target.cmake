# The rows again, with their checks kept. Linked before tenon-core, they stand in for its own.
add_library(checked-rules OBJECT ${TENON_RULE_SOURCES} ${CMAKE_CURRENT_LIST_DIR}/calls.c)
target_compile_definitions(checked-rules PRIVATE TN_KEEP_CHECKS)
target_compile_options(checked-rules PRIVATE -O0)
list(FILTER sources EXCLUDE REGEX "/calls\\.c$")
set_property(TARGET ${target} PROPERTY SOURCES main.c ${sources})
target_link_libraries(${target} PRIVATE checked-rules)

add_executable(list-calls ${CMAKE_CURRENT_LIST_DIR}/tools/list_calls.c)
set_target_properties(list-calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(list-calls PRIVATE checked-rules tenon-core)
