// Hash tables on the heap. A zeroed table is empty. None can be iterated, so no address decides an order.
#pragma once

#include "support/memory.h"

uint64_t tn_hash_bytes(const void *bytes, size_t length);

static inline uint64_t tn_hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

typedef struct TnSlot {
    uint64_t hash;
    void *item;
} TnSlot;

// A set of items that the caller hashes and compares: the base of interning.
typedef struct TnSet {
    TnSlot *slots;
    size_t count, capacity;
} TnSet;

typedef bool TnMatches(const void *item, const void *key);

// A NULL `matches` accepts any item with the same hash.
void *tn_set_find(const TnSet *set, uint64_t hash, TnMatches *matches, const void *key);
void tn_set_add(TnSet *set, uint64_t hash, void *item); // the item is not NULL and not yet present
void tn_set_free(TnSet *set);

// Returns the set's one copy of the text, made in `arena` on first sight.
const char *tn_intern(TnSet *strings, TnArena *arena, const char *text, size_t length);

// Maps addresses, interned names among them, to addresses. An absent key gives NULL.
typedef struct TnMap {
    struct TnMapEntry *entries;
    size_t count, capacity;
} TnMap;

void *tn_map_get(const TnMap *map, const void *key);
void tn_map_put(TnMap *map, const void *key, const void *value);
void tn_map_free(TnMap *map);
