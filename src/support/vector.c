// The out-of-line part of growable arrays.
#include "support/vector.h"

#include <limits.h>
#include <string.h>

void *tn_vector_grow(TnArena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        tn_out_of_memory();
    *capacity = count < 4 ? 8 : 2 * count;
    if (!arena)
        return tn_realloc(items, (size_t)*capacity, item_size);
    void *grown = tn_arena_alloc(arena, (size_t)*capacity, item_size);
    return count ? memcpy(grown, items, (size_t)count * item_size) : grown;
}
