# Debian's GCC 14.2 on x86 swaps the two sides of a choice that depends on one bit, which makes dtypes wrong. A compiler
# that has the fault is told not to use the bit-test instruction.

if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR CMAKE_CROSSCOMPILING)
  return()
endif()
include(CheckCSourceRuns)
include(CMakePushCheckState)

set(choice_by_bit [[
static inline _Bool has(unsigned set, unsigned bit) { return ((1u << bit) & set) != 0; }
__attribute__((noipa)) unsigned choose(unsigned bit) { return has(0xe0081f, bit) ? 6 : bit; }
int main(void) { return choose(0) != 6 || choose(7) != 7; }
]])
set(no_bit_test -mtune-ctrl=^use_bt)

cmake_push_check_state()
set(CMAKE_REQUIRED_FLAGS -O2)
check_c_source_runs("${choice_by_bit}" TENON_BIT_TESTS_WORK)
if(NOT TENON_BIT_TESTS_WORK)
  set(CMAKE_REQUIRED_FLAGS "-O2 ${no_bit_test}")
  check_c_source_runs("${choice_by_bit}" TENON_BIT_TESTS_CAN_BE_AVOIDED)
  if(NOT TENON_BIT_TESTS_CAN_BE_AVOIDED)
    message(FATAL_ERROR "This GCC miscompiles the check in cmake/compiler.cmake. Build with another, or with CC=clang")
  endif()
  add_compile_options(${no_bit_test})
endif()
cmake_pop_check_state()
