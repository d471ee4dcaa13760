# The rows with their checks, from tests/rules.
target_link_libraries(${target} PRIVATE checked-rules tenon-service)
