// Growable arrays. A zeroed vector is empty. One that grows in an arena dies with it; one that grows with a NULL
// arena lives on the heap, and its owner frees `items`. Pushing invalidates pointers to items.
#pragma once

#include "support/memory.h"

#define TN_VECTOR(Type) \
    struct { \
        Type *items; \
        int count, capacity; \
    }

// Returns `items`, or a larger copy if `count` has reached `*capacity`.
void *tn_vector_grow(TnArena *arena, void *items, int count, int *capacity, size_t item_size);

// The item is evaluated first, so computing it may push to the same vector.
#define TN_PUSH(arena, vector, ...) \
    do { \
        __typeof__(*(vector).items) pushed_ = (__VA_ARGS__); \
        if ((vector).count == (vector).capacity) \
            (vector).items = (__typeof__((vector).items))tn_vector_grow( \
                (arena), (void *)(vector).items, (vector).count, &(vector).capacity, sizeof pushed_); \
        (vector).items[(vector).count++] = pushed_; \
    } while (0)

// Declares `item` as a pointer to each item in turn.
#define TN_EACH(item, vector) \
    for (__typeof__(&*(vector).items) item = (vector).items; item && item - (vector).items < (vector).count; item++)
