// Arenas, vectors, tables and text.
#include "support/table.h"
#include "support/text.h"
#include "support/vector.h"
#include "tests/suite.h"

START_TEST(arena_memory_is_zeroed_after_a_reset) {
    TnArena arena = {0};
    memset(tn_arena_alloc(&arena, 100, 1), 0xff, 100);
    tn_arena_reset(&arena);
    const char zeros[100] = {0};
    ck_assert_mem_eq(tn_arena_alloc(&arena, 100, 1), zeros, 100);
    tn_arena_free(&arena);
}

START_TEST(vector_keeps_its_items_as_it_grows) {
    TnArena arena = {0};
    TN_VECTOR(int) numbers = {0};
    for (int i = 1; i <= 1000; i++)
        TN_PUSH(&arena, numbers, i);
    int sum = 0;
    TN_EACH (number, numbers)
        sum += *number;
    ck_assert_int_eq(sum, 500500);
    tn_arena_free(&arena);
}

START_TEST(interned_names_key_a_map) {
    TnArena arena = {0};
    TnSet names = {0};
    TnMap map = {0};
    const char *spellings[500];
    for (int i = 0; i < 500; i++) {
        spellings[i] = tn_arena_format(&arena, "name%d", i);
        tn_map_put(&map, tn_intern(&names, &arena, spellings[i], strlen(spellings[i])), spellings[i]);
    }
    for (int i = 0; i < 500; i++)
        ck_assert_ptr_eq(tn_map_get(&map, tn_intern(&names, &arena, spellings[i], strlen(spellings[i]))), spellings[i]);
    ck_assert_ptr_null(tn_map_get(&map, tn_intern(&names, &arena, "name", 4)));
    tn_map_free(&map);
    tn_set_free(&names);
    tn_arena_free(&arena);
}

START_TEST(numbers_print_as_in_python) {
    TnText text = {0};
    const double reals[] = {1, 0.1, 1e-5, 0.1 + 0.2};
    for (size_t i = 0; i < TN_COUNT_OF(reals); i++) {
        tn_text_add_float(&text, reals[i]);
        tn_text_add_char(&text, ' ');
    }
    tn_text_add_int(&text, INT64_MIN);
    ck_assert_str_eq(tn_text_string(&text), "1.0 0.1 1e-05 0.30000000000000004 -9223372036854775808");
    tn_text_free(&text);
}

START_TEST(a_swap_is_one_edit) {
    ck_assert_int_eq(tn_edit_distance("linear", "lienar"), 1);
    ck_assert_int_eq(tn_edit_distance("kitten", "sitting"), 3);
}

TEST_FILE(containers) {
    tcase_add_test(tests, arena_memory_is_zeroed_after_a_reset);
    tcase_add_test(tests, vector_keeps_its_items_as_it_grows);
    tcase_add_test(tests, interned_names_key_a_map);
    tcase_add_test(tests, numbers_print_as_in_python);
    tcase_add_test(tests, a_swap_is_one_edit);
}
