#include "bind/view.h"

#include "bind/arguments.h"
#include "bind/array.h"

#include <string.h>

enum { PART_VIEW = 1 };

typedef struct {
    const Type *type;
    size_t offset; /* in the view */
} Part;

const View *check_view(lua_State *L, int index, Access access) {
    const Mapping *mapping = handle_object(L, index, &view_class);
    if (mapping->memory->object.closed || memory_is_withdrawn(mapping->memory))
        raise_misuse(L, "the view's array is closed");
    if ((access & ACCESS_WRITE) && mapping->access == ACCESS_READ)
        raise_misuse(L, "the view is read-only; map the array with \"rw\"");
    return lua_touserdata(L, index);
}

static char *address_of(lua_State *L, int view, Access access, const Part *part) {
    Mapping *mapping = check_view(L, view, access)->handle.object;
    Error error;
    require_ok(L, mapping_settle(mapping, &error), &error);
    return mapping->data + part->offset;
}

int view_open(lua_State *L) {
    lua_settop(L, 4);
    Extent extent = check_extent(L, 3, 4, check_array(L, 1)->count);
    Access access = lua_isnil(L, 2) ? ACCESS_READ_WRITE : check_access(L, 2);
    View *view = handle_new(L, &view_class, 1);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, HANDLE_EXTRA);
    const Array *array = check_array(L, 1);
    size_t size = array->type->size;
    view->type = array->type;
    view->count = extent.count;
    view->home = array_home(array);
    Error error;
    view->handle.object =
        mapping_open(array->memory, access, extent.start * size, extent.count * size, &error);
    require_ok(L, view->handle.object, &error);
    return 1;
}

static bool is_compound(const Type *type) {
    return type->kind != TYPE_SCALAR && type->kind != TYPE_POINTER;
}

/* Tables are built from a copy, as building them may run a finalizer that closes the view. */
static void push_copy(lua_State *L, int view, const Part *part) {
    void *copy = is_compound(part->type) ? push_bytes(L, part->type->size) : NULL;
    const void *data = address_of(L, view, ACCESS_READ, part);
    const View *owner = lua_touserdata(L, view);
    value_push(L, part->type, copy ? memcpy(copy, data, part->type->size) : data, &owner->home);
}

static int push_part(lua_State *L, int view, Part part) {
    if (!is_compound(part.type)) {
        push_copy(L, view, &part);
        return 1;
    }
    *(Part *)class_new(L, &part_class, 0) = part;
    lua_pushvalue(L, view);
    lua_setiuservalue(L, -2, PART_VIEW);
    return 1;
}

/* Stores argument 3, whole or not at all. */
static int assign(lua_State *L, int view, Part part, const Site *site) {
    int value = 3;
    const Part *source = class_test(L, value, &part_class);
    if (source) {
        lua_getiuservalue(L, value, PART_VIEW);
        push_copy(L, lua_gettop(L), source);
        value = lua_gettop(L);
    }
    char small[sizeof(cl_double16)] = {0};
    char *staged = part.type->size <= sizeof small ? small : push_bytes(L, part.type->size);
    value_store(L, value, part.type, staged, &((const View *)lua_touserdata(L, view))->home, site);
    memcpy(address_of(L, view, ACCESS_WRITE, &part), staged, part.type->size);
    return 0;
}

static Part element_at_key(lua_State *L) {
    const View *view = check_view(L, 1, ACCESS_READ);
    size_t number = (size_t)check_whole(L, 2, "the index", 1, (lua_Integer)view->count);
    return (Part){view->type, (number - 1) * view->type->size};
}

static int view_index(lua_State *L) {
    return push_part(L, 1, element_at_key(L));
}

static int view_assign(lua_State *L) {
    lua_settop(L, 3);
    Part part = element_at_key(L);
    return assign(L, 1, part, &(Site){NULL, "element", (size_t)lua_tointeger(L, 2)});
}

/* view:get(index) -> a copy of the element */
static int view_get(lua_State *L) {
    Part part = element_at_key(L);
    push_copy(L, 1, &part);
    return 1;
}

static int view_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_view(L, 1, ACCESS_READ)->count);
    return 1;
}

static int view_next(lua_State *L) {
    lua_Integer previous = lua_tointeger(L, 2);
    if (previous < 0 || (size_t)previous >= check_view(L, 1, ACCESS_READ)->count)
        return 0;
    lua_settop(L, 1);
    lua_pushinteger(L, previous + 1);
    view_index(L);
    lua_pushvalue(L, 2);
    lua_insert(L, -2);
    return 2;
}

static int view_pairs(lua_State *L) {
    lua_pushcfunction(L, view_next);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, 0);
    return 3;
}

/* Finds the member that the key at stack index 2 names, and pushes the view that the part is
 * in. */
static Part member_at_key(lua_State *L) {
    static const char lanes[] = "xyzw";
    const Part *part = class_check(L, 1, &part_class);
    const Type *type = part->type;
    lua_getiuservalue(L, 1, PART_VIEW);
    if (type->kind != TYPE_STRUCT && lua_type(L, 2) != LUA_TSTRING) {
        size_t number = (size_t)check_whole(L, 2, "the index", 1, (lua_Integer)type->count);
        return (Part){type->element, part->offset + (number - 1) * type->element->size};
    }
    const char *name = check_text(L, 2, "a field's name");
    const Field *field = type_field(type, name);
    if (field)
        return (Part){field->type, part->offset + field->offset};
    size_t lane = strcspn(lanes, name);
    if (type->kind != TYPE_VECTOR || strlen(name) != 1 || !lanes[lane] || lane >= type->count)
        raise_misuse(L, "%s has no field \"%s\"", type->name, name);
    return (Part){type->element, part->offset + lane * type->element->size};
}

static int part_index(lua_State *L) {
    Part member = member_at_key(L);
    return push_part(L, lua_gettop(L), member);
}

static int part_assign(lua_State *L) {
    lua_settop(L, 3);
    Part member = member_at_key(L);
    return assign(
        L, 4, member,
        &(Site){NULL, lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "the value", 0});
}

static int part_length(lua_State *L) {
    const Part *part = class_check(L, 1, &part_class);
    lua_pushinteger(L, (lua_Integer)part->type->count);
    return 1;
}

static const luaL_Reg view_methods[] = {{"get", view_get}, {"copy", array_copy}, {NULL, NULL}};
static const luaL_Reg view_metamethods[] = {
    {"__newindex", view_assign}, {"__len", view_length}, {"__pairs", view_pairs}, {NULL, NULL}};
static const luaL_Reg part_metamethods[] = {
    {"__newindex", part_assign}, {"__len", part_length}, {NULL, NULL}};

const Class view_class = {.name = "view",
                          .size = sizeof(View),
                          .methods = view_methods,
                          .metamethods = view_metamethods,
                          .index = view_index};
const Class part_class = {.name = "part",
                          .size = sizeof(Part),
                          .metamethods = part_metamethods,
                          .index = part_index,
                          .plain = true};
