#include "bind/type.h"

#include "bind/arguments.h"

#include <string.h>

enum { MAX_TYPE_SIZE = 1 << 30, MAX_FIELDS = 1 << 16, TYPE_ANCHORS = 1 };

static const char builtins_key = 0, resolver_key = 0;

/* Keeps the value on top of the stack alive as long as the type at `type`, and pops it. */
static void anchor(lua_State *L, int type) {
    lua_getiuservalue(L, type, TYPE_ANCHORS);
    lua_insert(L, -2);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
}

static const char *anchor_text(lua_State *L, int type, const char *text) {
    const char *copy = lua_pushstring(L, text);
    anchor(L, type);
    return copy;
}

static Type *push_type(lua_State *L, TypeKind kind, const char *name, size_t size, size_t count) {
    Type *type = class_new(L, &type_class, kind == TYPE_STRUCT ? count * sizeof(Field) : 0);
    lua_newtable(L);
    lua_setiuservalue(L, -2, TYPE_ANCHORS);
    type->kind = kind;
    type->size = size;
    type->count = count;
    type->name = anchor_text(L, lua_gettop(L), name);
    return type;
}

static void adopt_member(lua_State *L, Type *type, const Type *member) {
    if (member->depth >= MAX_TYPE_DEPTH)
        raise_misuse(L, "%s nests more than %d types deep", type->name, MAX_TYPE_DEPTH);
    if (member->depth >= type->depth)
        type->depth = member->depth + 1;
}

static void add_builtins(lua_State *L, Scalar scalar) {
    static const int widths[] = {2, 3, 4, 8, 16};
    const ScalarInfo *info = &scalars[scalar];
    Type *lane = push_type(L, TYPE_SCALAR, info->name, info->size, 1);
    lane->scalar = scalar;
    lua_setfield(L, -2, lane->name);
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        char name[32];
        size_t lanes = (size_t)widths[i];
        snprintf(name, sizeof name, "%s%d", info->name, widths[i]);
        Type *vector =
            push_type(L, TYPE_VECTOR, name, info->size * (lanes == 3 ? 4 : lanes), lanes);
        vector->scalar = scalar;
        vector->element = lane;
        lua_setfield(L, -2, name);
    }
}

/* builtin_type(name) -> the type, or nil */
static int builtin_type(lua_State *L) {
    const char *name = check_text(L, 1, "the type");
    lua_rawgetp(L, LUA_REGISTRYINDEX, &builtins_key);
    lua_getfield(L, -1, name);
    return 1;
}

const Type *check_type(lua_State *L, int index, int device) {
    if (lua_type(L, index) == LUA_TSTRING) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &builtins_key);
        if (lua_getfield(L, -1, check_text(L, index, "the type")) == LUA_TNIL) {
            lua_pop(L, 1);
            lua_rawgetp(L, LUA_REGISTRYINDEX, &resolver_key);
            lua_pushvalue(L, device);
            lua_pushvalue(L, index);
            lua_call(L, 2, 1);
        }
        lua_replace(L, index);
        lua_pop(L, 1);
    }
    const Type *type = class_test(L, index, &type_class);
    if (!type)
        raise_misuse(
            L,
            "the element type must be a name such as \"float\", or come from program:type, not %s",
            describe_value(L, index));
    return type;
}

/* element_type(device, name or type) -> the type */
static int element_type(lua_State *L) {
    lua_settop(L, 2);
    check_type(L, 2, 1);
    return 1;
}

/* set_type_resolver(function(device, name) -> type) */
static int set_type_resolver(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &resolver_key);
    return 0;
}

/* list_type(element, count) */
static int list_type(lua_State *L) {
    const Type *element = class_check(L, 1, &type_class);
    lua_Integer count =
        check_whole(L, 2, "a list's length", 1, MAX_TYPE_SIZE / (lua_Integer)element->size);
    const char *name = lua_pushfstring(L, "%s[%I]", element->name, count);
    Type *list = push_type(L, TYPE_LIST, name, element->size * (size_t)count, (size_t)count);
    adopt_member(L, list, element);
    list->element = element;
    lua_pushvalue(L, 1);
    anchor(L, lua_gettop(L) - 1);
    return 1;
}

/* pointer_type(size) */
static int pointer_type(lua_State *L) {
    if (check_size(L, 1, "a pointer's size") != sizeof(void *))
        raise_error(L, ERROR_UNSUPPORTED, "the device's pointers are not the size of the host's");
    push_type(L, TYPE_POINTER, "pointer", sizeof(void *), 1);
    return 1;
}

/* Fields of a union overlap. A byte belongs to the first field that holds it, unless a larger
 * field starts at the same place. */
static void shadow_overlaps(Type *type) {
    Field *last = type->fields;
    for (Field *field = last + 1; field < type->fields + type->count; field++) {
        bool replaces = field->offset == last->offset && field->type->size > last->type->size;
        last->shadowed = replaces;
        field->shadowed = !replaces && field->offset < last->offset + last->type->size;
        last = field->shadowed ? last : field;
    }
}

/* struct_type(name, size, { { name, offset, type }, ... }, is_union) */
static int struct_type(lua_State *L) {
    const char *name = check_text(L, 1, "a struct's name");
    size_t size = (size_t)check_whole(L, 2, "a struct's size", 1, MAX_TYPE_SIZE);
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t count = lua_rawlen(L, 3);
    luaL_argcheck(L, count >= 1 && count <= MAX_FIELDS, 3, "a struct has 1 to 65536 fields");
    lua_settop(L, 4);
    Type *type = push_type(L, TYPE_STRUCT, name, size, count);
    type->is_union = lua_toboolean(L, 4);
    for (size_t i = 0; i < count; i++) {
        Field *field = &type->fields[i];
        luaL_argexpected(L, lua_rawgeti(L, 3, (lua_Integer)i + 1) == LUA_TTABLE, 3, "field");
        for (int part = 1; part <= 3; part++)
            lua_rawgeti(L, 6, part);
        field->name = anchor_text(L, 5, check_text(L, 7, "a field's name"));
        field->type = class_check(L, 9, &type_class);
        field->offset = (size_t)check_whole(L, 8, "a field's offset", 0,
                                            (lua_Integer)size - (lua_Integer)field->type->size);
        adopt_member(L, type, field->type);
        anchor(L, 5);
        lua_settop(L, 5);
    }
    if (type->is_union)
        shadow_overlaps(type);
    return 1;
}

static bool push_run(void *context, size_t offset, Scalar scalar, size_t count) {
    lua_State *L = context;
    lua_createtable(L, 0, 3);
    set_integer(L, "offset", offset);
    set_string(L, "scalar", scalars[scalar].name);
    set_integer(L, "count", count);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    return true;
}

/* type_runs(type) -> { { offset =, scalar =, count = }, ... }: each run of like scalars in it */
static int type_runs(lua_State *L) {
    const Type *type = class_check(L, 1, &type_class);
    lua_newtable(L);
    type_each_run(type, 0, 1, push_run, L);
    return 1;
}

static void push_fields(lua_State *L, const Type *type) {
    lua_createtable(L, (int)type->count, 0);
    for (size_t i = 0; i < type->count; i++) {
        lua_createtable(L, 0, 3);
        set_string(L, "name", type->fields[i].name);
        set_string(L, "type", type->fields[i].type->name);
        set_integer(L, "offset", type->fields[i].offset);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* The type as lua/hmem/program/types.lua describes one. */
static void push_layout(lua_State *L, const Type *type, bool without_shadowed) {
    luaL_checkstack(L, 4, NULL);
    if (type->kind != TYPE_LIST && type->kind != TYPE_STRUCT) {
        lua_pushstring(L, type->kind == TYPE_POINTER ? "void*" : type->name);
        return;
    }
    lua_newtable(L);
    if (type->kind == TYPE_LIST) {
        set_integer(L, "count", type->count);
        push_layout(L, type->element, without_shadowed);
        lua_setfield(L, -2, "element");
        return;
    }
    set_string(L, "name", type->name);
    set_integer(L, "size", type->size);
    set_boolean(L, "union", type->is_union);
    lua_newtable(L);
    for (const Field *field = type->fields; field < type->fields + type->count; field++) {
        if (field->shadowed && without_shadowed)
            continue;
        lua_createtable(L, 0, 3);
        set_string(L, "name", field->name);
        set_integer(L, "offset", field->offset);
        push_layout(L, field->type, without_shadowed);
        lua_setfield(L, -2, "type");
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    lua_setfield(L, -2, "fields");
}

/* type_layout(type, without_shadowed) */
static int type_layout(lua_State *L) {
    push_layout(L, class_check(L, 1, &type_class), lua_toboolean(L, 2));
    return 1;
}

static int type_index(lua_State *L) {
    const Type *type = lua_touserdata(L, 1);
    const char *key = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    /* These two take time for each field, so they are made only when asked for. */
    if (strcmp(key, "layout") == 0) {
        push_layout(L, type, false);
        return 1;
    }
    if (strcmp(key, "fields") == 0 && type->kind == TYPE_STRUCT) {
        push_fields(L, type);
        return 1;
    }
    lua_newtable(L);
    set_string(L, "name", type->name);
    set_integer(L, "size", type->size);
    if (type->kind == TYPE_SCALAR || type->kind == TYPE_VECTOR) {
        set_string(L, "scalar", scalars[type->scalar].name);
        set_integer(L, "lanes", type->count);
    }
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    return 1;
}

static int type_eq(lua_State *L) {
    const Type *a = class_test(L, 1, &type_class), *b = class_test(L, 2, &type_class);
    lua_pushboolean(L, a && b && type_equals(a, b));
    return 1;
}

static int type_tostring(lua_State *L) {
    lua_pushstring(L, ((const Type *)class_check(L, 1, &type_class))->name);
    return 1;
}

static const luaL_Reg metamethods[] = {
    {"__eq", type_eq}, {"__tostring", type_tostring}, {NULL, NULL}};

const Class type_class = {.name = "type",
                          .size = sizeof(Type),
                          .metamethods = metamethods,
                          .index = type_index,
                          .plain = true};

void open_type(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"builtin_type", builtin_type},
        {"list_type", list_type},
        {"pointer_type", pointer_type},
        {"struct_type", struct_type},
        {"set_type_resolver", set_type_resolver},
        {"element_type", element_type},
        {"type_runs", type_runs},
        {"type_layout", type_layout},
        {NULL, NULL},
    };
    class_open(L, &type_class);
    luaL_setfuncs(L, functions, 0);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &builtins_key) == LUA_TNIL) {
        lua_newtable(L);
        for (Scalar scalar = 0; scalar < SCALAR_COUNT; scalar++)
            add_builtins(L, scalar);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &builtins_key);
    }
    lua_pop(L, 1);
}
