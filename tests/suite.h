// Joins a file of Check tests to its folder's program.
#pragma once

#include "support/memory.h"

#include <check.h>

typedef struct TestFile {
    const char *name;
    void (*add_tests)(TCase *tests);
} TestFile;

// Ends a test file: TEST_FILE(arena) { tcase_add_test(tests, ...); }. CK_RUN_CASE=arena runs that file alone.
#define TEST_FILE(name) \
    static void add_##name##_tests(TCase *tests); \
    static const TestFile name##_file = {#name, add_##name##_tests}; \
    __attribute__((used, section("test_files"))) static const TestFile *const name##_entry = &name##_file; \
    static void add_##name##_tests(TCase *tests)

// A small seeded generator (splitmix64) for property tests: a number from low to high, inclusive.
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return low + (int64_t)((bits ^ (bits >> 31)) % (uint64_t)(high - low + 1));
}
