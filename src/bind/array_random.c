/* Random contents. A case is set up again for each round, so the runner has them remembered. */
#include "bind/arguments.h"
#include "bind/array.h"
#include "core/random.h"

#include <stdio.h>

static const char memos_key = 0;
static const Class memo_class = {.name = "memo", .size = sizeof(RandomMemo), .plain = true};

/* Smaller contents are as quick to make as to find. */
enum { LEAST_REMEMBERED = 16 << 10 };

/* remember_random(memos or nil). The table's `room` is the bytes that it may still take. */
static int remember_random(lua_State *L) {
    lua_settop(L, 1);
    if (!lua_isnil(L, 1))
        luaL_checktype(L, 1, LUA_TTABLE);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &memos_key);
    return 0;
}

/* The memo of these contents for the array at index 1, which is new and empty the first time, or
 * NULL. The stack keeps it alive. */
static RandomMemo *push_memo(lua_State *L, const RandomRecipe *recipe) {
    const Array *array = check_array(L, 1);
    size_t bytes = array->memory->bytes;
    if (!type_is_dense(array->type) || bytes < LEAST_REMEMBERED ||
        lua_rawgetp(L, LUA_REGISTRYINDEX, &memos_key) != LUA_TTABLE)
        return NULL;
    int memos = lua_gettop(L);
    char key[160];
    snprintf(key, sizeof key, "%d %zu %llx %llx %d %d %d %a %a", (int)array->type->scalar, bytes,
             (unsigned long long)state_of(L)->runtime.seed, (unsigned long long)recipe->seed,
             (int)recipe->distribution, recipe->has_range, recipe->random_sign, recipe->min,
             recipe->max);
    if (lua_getfield(L, memos, key) != LUA_TNIL)
        return class_test(L, -1, &memo_class);
    lua_getfield(L, memos, "room");
    lua_Integer room = lua_tointeger(L, -1);
    if (room < (lua_Integer)bytes)
        return NULL;
    RandomMemo *memo = class_new(L, &memo_class, bytes);
    lua_pushvalue(L, -1);
    lua_setfield(L, memos, key);
    lua_pushinteger(L, room - (lua_Integer)bytes);
    lua_setfield(L, memos, "room");
    return memo;
}

/* array:random(seed, options) */
int array_random(lua_State *L) {
    static const char *const keys[] = {"min", "max", "distribution", "signed", NULL};
    static const char *const distributions[] = {"uniform", "normal", "log_uniform", NULL};
    lua_settop(L, 3);
    check_options(L, 3, keys);
    RandomRecipe recipe = {.random_sign = option_flag(L, 3, "signed", false)};
    if (!lua_isnil(L, 2))
        recipe.seed = (uint64_t)check_whole(L, 2, "the seed", LUA_MININTEGER, LUA_MAXINTEGER);
    if (push_option(L, 3, "distribution"))
        recipe.distribution = (Distribution)check_choice(L, -1, "the distribution", distributions);
    recipe.has_range = push_option(L, 3, "max");
    if (push_option(L, 3, "min") && !recipe.has_range)
        raise_misuse(L, "`min` needs a `max`");
    recipe.min = option_number(L, 3, "min", 0);
    recipe.max = option_number(L, 3, "max", 0);
    RandomMemo *memo = push_memo(L, &recipe);
    Error error;
    require_ok(L, random_fill(check_array(L, 1), &recipe, memo, &error), &error);
    lua_settop(L, 1);
    return 1;
}

void open_array_random(lua_State *L) {
    static const luaL_Reg functions[] = {{"remember_random", remember_random}, {NULL, NULL}};
    class_open(L, &memo_class);
    luaL_setfuncs(L, functions, 0);
}
