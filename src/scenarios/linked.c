#include "scenarios/linked.h"

#include "core/random.h"

#include <stdlib.h>

static uint64_t address_of(const Pool *pool, uint32_t index) {
    return pool->base + (uint64_t)index * sizeof(PointerNode);
}

/* A link that leads out of the pool counts as none, so no contents can make the host stray. */
static uint32_t index_of(const Pool *pool, uint64_t link) {
    uint64_t index = (link - pool->base) / sizeof(PointerNode);
    return index < pool->count ? (uint32_t)index : NO_INDEX;
}

/* Fisher and Yates's shuffle, except that the middle key, a tree's root, gets place 0. */
static void scatter(uint32_t *places, size_t count, uint64_t seed) {
    for (size_t i = 1; i < count; i++) {
        size_t other = 1 + random_bits(seed, i) % i;
        places[i] = places[other];
        places[other] = (uint32_t)i;
    }
    places[0] = places[count / 2];
    places[count / 2] = 0;
}

/* Links the keys from `first` to just before `end`, and returns the link to their root. */
static uint64_t link_subtree(const Pool *pool, const uint32_t *places, size_t first, size_t end) {
    if (first == end)
        return 0;
    size_t middle = first + (end - first) / 2;
    PointerNode *root = &pool->nodes[places[middle]];
    root->left = link_subtree(pool, places, first, middle);
    root->right = link_subtree(pool, places, middle + 1, end);
    return address_of(pool, places[middle]);
}

bool linked_build(const Pool *pool, Structure structure, uint64_t seed, Error *error) {
    uint32_t *places = allocate(pool->count, sizeof *places, error);
    if (!places)
        return false;
    scatter(places, pool->count, seed);
    for (size_t key = 0; key < pool->count; key++) {
        uint32_t next = places[key + 1 < pool->count ? key + 1 : 0];
        pool->nodes[places[key]] = (PointerNode){.left = address_of(pool, next),
                                                 .key = (uint32_t)key,
                                                 .value = (uint32_t)random_bits(~seed, key)};
    }
    if (structure == LINKED_TREE)
        link_subtree(pool, places, 0, pool->count);
    free(places);
    return true;
}

void linked_flatten(const Pool *pool, IndexNode *flat) {
    for (size_t i = 0; i < pool->count; i++) {
        PointerNode node = pool->nodes[i];
        flat[i] = (IndexNode){index_of(pool, node.left), index_of(pool, node.right), node.key,
                              node.value};
    }
}

uint32_t linked_walk(const Pool *pool, Structure structure, uint32_t query, uint32_t steps) {
    bool searching = structure == LINKED_TREE;
    uint32_t sum = 0, index = searching ? 0 : query;
    for (uint32_t step = 0; step < steps && index < pool->count; step++) {
        const PointerNode *node = &pool->nodes[index];
        sum += node->value;
        if (searching && query == node->key)
            break;
        index = index_of(pool, searching && query > node->key ? node->right : node->left);
    }
    return sum;
}
