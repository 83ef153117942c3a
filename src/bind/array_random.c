#include "bind/arguments.h"
#include "bind/array.h"
#include "core/random.h"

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
    Error error;
    require_ok(L, random_fill(check_array(L, 1), &recipe, &error), &error);
    lua_settop(L, 1);
    return 1;
}
