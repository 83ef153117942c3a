#include "scenarios/bind.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/view.h"
#include "core/random.h"
#include "scenarios/linked.h"
#include "scenarios/tally.h"

/* tally(samples, counts) */
static int tally(lua_State *L) {
    Error error;
    require_ok(L, tally_samples(check_array(L, 1), check_array(L, 2), &error), &error);
    return 0;
}

static const Mapping *check_mapping(lua_State *L, int index, Access access) {
    return check_view(L, index, access)->handle.object;
}

/* A view's data as exactly `count` records of `size` bytes. */
static void *check_records(lua_State *L, int index, Access access, size_t count, size_t size) {
    const Mapping *mapping = check_mapping(L, index, access);
    size_t alignment = size & -size;
    if (mapping->bytes != count * size || mapping->offset % alignment ||
        mapping->memory->offset % alignment)
        raise_misuse(L, "argument %d must be an aligned view of %zu records of %zu bytes", index,
                     count, size);
    return mapping->data;
}

/* In shared memory, links hold the addresses that the device sees. */
static Pool check_pool(lua_State *L, Access access) {
    const View *view = check_view(L, 1, access);
    const Mapping *mapping = view->handle.object;
    size_t count = mapping->bytes / sizeof(PointerNode);
    if (count < 1 || count > NO_INDEX)
        raise_misuse(L, "a linked structure has from 1 to %u nodes", NO_INDEX);
    return (Pool){check_records(L, 1, access, count, sizeof(PointerNode)), count,
                  view->home.base ? view->home.base + mapping->offset : (uintptr_t)mapping->data};
}

static Structure check_structure(lua_State *L) {
    static const char *const names[] = {"list", "tree", NULL};
    return (Structure)check_choice(L, 2, "the structure", names);
}

/* link_nodes(pool, structure) */
static int link_nodes(lua_State *L) {
    Structure structure = check_structure(L);
    uint64_t seed = random_bits(state_of(L)->runtime.seed, 0);
    Pool pool = check_pool(L, ACCESS_WRITE);
    Error error;
    require_ok(L, linked_build(&pool, structure, seed, &error), &error);
    return 0;
}

/* flatten_nodes(pool, flat) */
static int flatten_nodes(lua_State *L) {
    Pool pool = check_pool(L, ACCESS_READ);
    linked_flatten(&pool, check_records(L, 2, ACCESS_WRITE, pool.count, sizeof(IndexNode)));
    return 0;
}

/* walk_nodes(pool, structure, queries, steps): replaces each query with its sum. */
static int walk_nodes(lua_State *L) {
    Structure structure = check_structure(L);
    uint32_t steps = (uint32_t)check_whole(L, 4, "the number of steps", 0, UINT16_MAX);
    Pool pool = check_pool(L, ACCESS_READ);
    size_t count = check_view(L, 3, ACCESS_WRITE)->count;
    uint32_t *queries = check_records(L, 3, ACCESS_WRITE, count, sizeof *queries);
    for (size_t i = 0; i < count; i++)
        queries[i] = linked_walk(&pool, structure, queries[i], steps);
    return 0;
}

/* touch_pages(view): reads a byte of each page, which brings home memory that moves on demand. */
static int touch_pages(lua_State *L) {
    enum { SMALLEST_PAGE = 4096 };
    const Mapping *mapping = check_mapping(L, 1, ACCESS_READ);
    const volatile char *data = mapping->data;
    for (size_t offset = 0; offset < mapping->bytes; offset += SMALLEST_PAGE)
        (void)data[offset];
    return 0;
}

void open_scenario_helpers(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"tally", tally},           {"link_nodes", link_nodes},   {"flatten_nodes", flatten_nodes},
        {"walk_nodes", walk_nodes}, {"touch_pages", touch_pages}, {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    lua_pushinteger(L, sizeof(PointerNode));
    lua_setfield(L, -2, "node_bytes");
}
