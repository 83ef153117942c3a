/* A kernel's extra user value is a table. Index i keeps the array of argument i alive. Index -i
 * has the type that parameter i takes, or true if it needs none, or a string that says why its type
 * is not known. */
#include "bind/kernel.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/image.h"
#include "bind/program.h"
#include "bind/type.h"
#include "core/device.h"
#include "core/image.h"

#include <string.h>

enum { STATED_ARRAY = 1, BYTES_STRING = 1 };

static const Class scratch_class = {.name = "scratch", .size = sizeof(size_t), .plain = true};
static const Class bytes_class = {.name = "bytes", .plain = true};
static const Class stated_access_class = {.name = "access", .size = sizeof(Access), .plain = true};

/* scratch(bytes) */
static int scratch_new(lua_State *L) {
    size_t bytes = (size_t)check_whole(L, 1, "the scratch size", 1, MAX_SIZE);
    *(size_t *)class_new(L, &scratch_class, 0) = bytes;
    return 1;
}

/* bytes(string) */
static int bytes_new(lua_State *L) {
    if (lua_type(L, 1) != LUA_TSTRING || lua_rawlen(L, 1) == 0)
        raise_misuse(L, "hmem.bytes takes a string of at least one byte, not %s",
                     describe_value(L, 1));
    class_new(L, &bytes_class, 0);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, BYTES_STRING);
    return 1;
}

int stated_access_new(lua_State *L) {
    check_array(L, 1);
    Access access = check_access(L, 2);
    *(Access *)class_new(L, &stated_access_class, 0) = access;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, STATED_ARRAY);
    return 1;
}

static void read_declaration(lua_State *L, int table, Parameter *parameter) {
    static const char *const kinds[] = {"value",   "array",  "scratch", "image",
                                        "sampler", "opaque", NULL};
    push_option(L, table, "name");
    snprintf(parameter->name, sizeof parameter->name, "%s", check_text(L, -1, "a name"));
    push_option(L, table, "type");
    snprintf(parameter->type_name, sizeof parameter->type_name, "%s", check_text(L, -1, "a type"));
    push_option(L, table, "kind");
    parameter->kind = (ParameterKind)check_choice(L, -1, "a parameter's kind", kinds);
    push_option(L, table, "space");
    parameter->space = (AddressSpace)check_choice(L, -1, "a parameter's space", space_names);
    parameter->read_only = option_flag(L, table, "const", false);
    parameter->signless = option_flag(L, table, "signless", false);
    lua_pop(L, 4);
}

/* create_kernel(program, name, parameters) -> kernel, the table of what its parameters take */
static int create_kernel(lua_State *L) {
    class_check(L, 1, &program_class);
    const char *name = check_text(L, 2, "the kernel's name");
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t count = lua_rawlen(L, 3);
    Parameter *declared = push_bytes(L, count * sizeof *declared);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 3, (lua_Integer)i + 1);
        read_declaration(L, lua_gettop(L), &declared[i]);
        lua_pop(L, 1);
    }
    lua_newtable(L);
    Handle *handle = handle_new(L, &kernel_class, 1);
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, HANDLE_EXTRA);
    Error error;
    handle->object =
        kernel_create(handle_object(L, 1, &program_class), name, declared, count, &error);
    require_ok(L, handle->object, &error);
    lua_insert(L, -2);
    return 2;
}

/* One value on its way to one parameter of the kernel at stack index 1. */
typedef struct {
    size_t index;
    int value;
    const Type *type;    /* NULL: any */
    Parameter parameter; /* a copy, as the kernel may be closed by a finalizer */
} Binding;

static Kernel *self(lua_State *L) {
    return handle_object(L, 1, &kernel_class);
}

static const char *push_label(lua_State *L, const Binding *binding) {
    const Parameter *parameter = &binding->parameter;
    bool pointer = parameter->space != SPACE_PRIVATE;
    return lua_pushfstring(L, "argument %d (%s%s%s %s) of %s", (int)binding->index + 1,
                           pointer ? space_names[parameter->space] : "", pointer ? " " : "",
                           parameter->type_name, parameter->name, self(L)->name);
}

static _Noreturn void refuse(lua_State *L, const Binding *binding, const char *wanted,
                             const char *given) {
    raise_misuse(L, "%s must be %s, not %s", push_label(L, binding), wanted, given);
}

static void bind_scratch(lua_State *L, const Binding *binding) {
    const size_t *bytes = class_test(L, binding->value, &scratch_class);
    if (!bytes)
        refuse(L, binding, "hmem.scratch(bytes)", describe_value(L, binding->value));
    Error error;
    require_ok(L, kernel_set_scratch(self(L), binding->index, *bytes, &error), &error);
}

/* An array of rows is an array of what the rows hold. */
static const Type *without_rows(const Type *type) {
    while (type && type->kind == TYPE_LIST)
        type = type->element;
    return type;
}

/* In the list of scalars, each unsigned integer follows its signed one. */
static Scalar unsigned_twin(Scalar scalar) {
    return scalar_is_real(scalar) ? scalar : (Scalar)(scalar | 1U);
}

/* float and float4 are the same data, and vectorised kernels take one for the other. */
static bool array_fits(const Array *array, const Binding *binding) {
    const Type *held = without_rows(array->type), *wanted = without_rows(binding->type);
    if (!wanted || type_equals(held, wanted))
        return true;
    bool alike = held->scalar == wanted->scalar ||
                 (binding->parameter.signless && held->scalar == unsigned_twin(wanted->scalar));
    bool same_vectors =
        held->kind == TYPE_VECTOR && wanted->kind == TYPE_VECTOR && held->count == wanted->count;
    return alike && (same_vectors || (type_is_dense(held) && type_is_dense(wanted) &&
                                      array->memory->bytes % wanted->size == 0));
}

/* No type needs more than the largest power of two that divides its size, or than a double16. */
static size_t safe_alignment(const Type *type) {
    size_t power = type ? type->size & (~type->size + 1) : 1;
    return power < sizeof(cl_double16) ? power : sizeof(cl_double16);
}

static void bind_array(lua_State *L, const Binding *binding) {
    bool read_only = binding->parameter.read_only;
    const Access *stated = class_test(L, binding->value, &stated_access_class);
    Access access = read_only ? ACCESS_READ : ACCESS_READ_WRITE;
    if (stated) {
        access = *stated;
        lua_getiuservalue(L, binding->value, STATED_ARRAY);
    } else {
        lua_pushvalue(L, binding->value);
    }
    const ArrayHandle *handle = class_test(L, -1, &array_class);
    if (!handle)
        refuse(L, binding, "an array", describe_value(L, -1));
    if (!handle->handle.object)
        refuse(L, binding, "an open array", "a closed one");
    const Array *array = &handle->array;
    if (array->memory->object.device != self(L)->object.device)
        refuse(L, binding, "an array of the kernel's device", "one of another device");
    if (!array_fits(array, binding))
        refuse(L, binding, lua_pushfstring(L, "an array of %s", binding->type->name),
               lua_pushfstring(L, "one of %I %s", (lua_Integer)array->count, array->type->name));
    size_t alignment = safe_alignment(without_rows(binding->type));
    if (array->memory->offset % alignment)
        refuse(L, binding, lua_pushfstring(L, "aligned to %d bytes", (int)alignment),
               lua_pushfstring(L, "a slice from byte %I", (lua_Integer)array->memory->offset));
    if (read_only && access != ACCESS_READ)
        refuse(L, binding, "only read, as it is const", "written");
    Error error;
    require_ok(L, kernel_set_memory(self(L), binding->index, array->memory, access, &error),
               &error);
}

static void bind_null(lua_State *L, const Binding *binding) {
    Error error;
    require_ok(L, kernel_set_null(self(L), binding->index, &error), &error);
}

static void bind_image(lua_State *L, const Binding *binding) {
    const ArrayHandle *handle = class_test(L, binding->value, &image_class);
    if (!handle)
        refuse(L, binding, "an image", describe_value(L, binding->value));
    if (!handle->handle.object)
        refuse(L, binding, "an open image", "a closed one");
    Memory *memory = handle->array.memory;
    const ImageType *given = image_type_of(memory->kind);
    const ImageType *wanted = image_type_named(binding->parameter.type_name);
    if (memory->object.device != self(L)->object.device)
        refuse(L, binding, "an image of the kernel's device", "one of another device");
    if (given != wanted)
        refuse(L, binding, wanted ? wanted->description : "a kind of image that hmem lacks",
               given->description);
    Access access = binding->parameter.read_only ? ACCESS_READ : ACCESS_READ_WRITE;
    Error error;
    require_ok(L, kernel_set_memory(self(L), binding->index, memory, access, &error), &error);
}

static void bind_sampler(lua_State *L, const Binding *binding) {
    const Sampler *sampler = class_test(L, binding->value, &sampler_class);
    if (!sampler)
        refuse(L, binding, "hmem.sampler { ... }", describe_value(L, binding->value));
    Error error;
    Device *device = self(L)->object.device;
    cl_sampler made = sampler_get(&device->samplers, device->context, *sampler, &error);
    require_ok(L,
               made && kernel_set_value(self(L), binding->index, &made, sizeof(cl_sampler), &error),
               &error);
}

static void bind_bytes(lua_State *L, const Binding *binding) {
    size_t size = 0;
    lua_getiuservalue(L, binding->value, BYTES_STRING);
    const char *bytes = lua_tolstring(L, -1, &size);
    if (binding->type && size != binding->type->size)
        refuse(L, binding, lua_pushfstring(L, "%I bytes", (lua_Integer)binding->type->size),
               lua_pushfstring(L, "%I", (lua_Integer)size));
    Error error;
    require_ok(L, kernel_set_value(self(L), binding->index, bytes, size, &error), &error);
}

static void bind_value(lua_State *L, const Binding *binding) {
    const Type *type = binding->type;
    Scalar twin = unsigned_twin(type->scalar);
    const Type as_unsigned = {.kind = TYPE_SCALAR, .size = type->size, .scalar = twin};
    if (binding->parameter.signless && type->kind == TYPE_SCALAR &&
        lua_tonumber(L, binding->value) > 0)
        type = &as_unsigned;
    Site site = {NULL, push_label(L, binding), 0};
    char small[sizeof(cl_double16)] = {0};
    char *data = type->size <= sizeof small ? small : push_bytes(L, type->size);
    value_store(L, binding->value, type, data, NULL, &site);
    Error error;
    require_ok(L, kernel_set_value(self(L), binding->index, data, type->size, &error), &error);
}

static _Noreturn void refuse_untyped(lua_State *L, const Binding *binding, int reason) {
    const char *label = push_label(L, binding);
    if (binding->parameter.kind == PARAMETER_OPAQUE)
        raise_misuse(L, "%s cannot be set: hmem has no value of that type", label);
    bool explained = lua_type(L, reason) == LUA_TSTRING;
    raise_misuse(L, "%s can only be set to hmem.bytes(string)%s%s", label, explained ? ": " : "",
                 explained ? lua_tostring(L, reason) : "");
}

static void bind_one(lua_State *L, size_t index, int value) {
    int top = lua_gettop(L);
    kernel_unset(self(L), index);
    Binding binding = {.index = index, .value = value, .parameter = self(L)->parameters[index]};
    ParameterKind kind = binding.parameter.kind;
    lua_getiuservalue(L, 1, HANDLE_EXTRA);
    lua_rawgeti(L, top + 1, -(lua_Integer)index - 1);
    binding.type = class_test(L, top + 2, &type_class);
    if (kind == PARAMETER_SCRATCH)
        bind_scratch(L, &binding);
    else if (kind == PARAMETER_IMAGE)
        bind_image(L, &binding);
    else if (kind == PARAMETER_SAMPLER)
        bind_sampler(L, &binding);
    else if (kind == PARAMETER_ARRAY && lua_isboolean(L, value) && !lua_toboolean(L, value))
        bind_null(L, &binding);
    else if (kind == PARAMETER_ARRAY)
        bind_array(L, &binding);
    else if (kind == PARAMETER_VALUE && class_test(L, value, &bytes_class))
        bind_bytes(L, &binding);
    else if (kind == PARAMETER_VALUE && binding.type)
        bind_value(L, &binding);
    else
        refuse_untyped(L, &binding, top + 2);
    lua_pushvalue(L, value);
    lua_rawseti(L, top + 1, (lua_Integer)index + 1);
    lua_settop(L, top);
}

static const char *push_parameter_names(lua_State *L) {
    lua_pushliteral(L, "");
    for (size_t i = 0; i < self(L)->parameter_count; i++) {
        lua_pushfstring(L, "%s%s", i ? ", " : "", self(L)->parameters[i].name);
        lua_concat(L, 2);
    }
    return lua_tostring(L, -1);
}

/* kernel:bind(...) */
static int bind_all(lua_State *L) {
    size_t count = self(L)->parameter_count, given = (size_t)lua_gettop(L) - 1;
    if (given != count) {
        const char *names = push_parameter_names(L);
        raise_misuse(L, "too %s arguments: %s takes %zu (%s), not %zu",
                     given < count ? "few" : "many", self(L)->name, count, names, given);
    }
    /* If one argument is refused, a later launch must not run with a mix of old and new
     * arguments. */
    for (size_t i = 0; i < count; i++)
        kernel_unset(self(L), i);
    for (size_t i = 0; i < count; i++)
        bind_one(L, i, (int)i + 2);
    lua_settop(L, 1);
    return 1;
}

/* The index, from 0, of the parameter that a name or a number (from 1) at `index` stands for. */
static size_t check_parameter(lua_State *L, int index, const Kernel *kernel) {
    if (lua_type(L, index) != LUA_TSTRING)
        return (size_t)check_whole(L, index, "the argument number", 1,
                                   (lua_Integer)kernel->parameter_count) -
               1;
    const size_t kept = sizeof kernel->parameters->name - 1;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        if (strncmp(kernel->parameters[i].name, name_as_written(lua_tostring(L, index)), kept) == 0)
            return i;
    raise_misuse(L, "%s has no argument \"%s\"", kernel->name, lua_tostring(L, index));
}

/* kernel:set(name or number, value) */
static int set_one(lua_State *L) {
    lua_settop(L, 3);
    bind_one(L, check_parameter(L, 2, self(L)), 3);
    lua_settop(L, 1);
    return 1;
}

/* kernel:type(name or number) -> the type of its value or elements; or nil and perhaps why */
static int parameter_type(lua_State *L) {
    lua_Integer index = (lua_Integer)check_parameter(L, 2, self(L));
    lua_getiuservalue(L, 1, HANDLE_EXTRA);
    lua_pushnil(L);
    int takes = lua_rawgeti(L, -2, -index - 1);
    if (takes == LUA_TBOOLEAN)
        lua_pop(L, 1);
    return takes == LUA_TSTRING ? 2 : 1;
}

/* kernel_usage(kernel) -> what the standard queries say, and whether a sample has timed it */
static int list_usage(lua_State *L) {
    lua_createtable(L, 0, 8);
    Kernel kernel = *self(L); /* a copy, as filling the table may run a finalizer */
    KernelUsage usage;
    Error error;
    require_ok(L, kernel_usage(self(L), &usage, &error), &error);
    set_integer(L, "local_bytes", usage.local_bytes);
    set_integer(L, "private_bytes", usage.private_bytes);
    set_integer(L, "constant_bytes", usage.constant_bytes);
    set_integer(L, "group_multiple", usage.group_multiple);
    set_integer(L, "max_group", kernel.max_group);
    if (usage.knows_spills)
        set_integer(L, "spill_bytes", usage.spill_bytes);
    if (usage.group)
        set_integer(L, "group", usage.group);
    lua_pushboolean(L, kernel.sampled);
    return 2;
}

static void push_required_group(lua_State *L) {
    lua_createtable(L, 3, 0);
    for (int d = 0; d < 3; d++) {
        lua_pushinteger(L, (lua_Integer)self(L)->required_group[d]);
        lua_rawseti(L, -2, d + 1);
    }
}

static int kernel_index(lua_State *L) {
    const char *key = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    if (strcmp(key, "name") == 0)
        lua_pushstring(L, self(L)->name);
    else if (strcmp(key, "max_group") == 0)
        lua_pushinteger(L, (lua_Integer)self(L)->max_group);
    else if (strcmp(key, "uneven_groups") == 0)
        lua_pushboolean(L, self(L)->uneven_groups);
    else if (strcmp(key, "required_group") == 0 && self(L)->required_group[0])
        push_required_group(L);
    else
        lua_pushnil(L);
    return 1;
}

static const luaL_Reg methods[] = {
    {"bind", bind_all},
    {"set", set_one},
    {"type", parameter_type},
    {NULL, NULL},
};

const Class kernel_class = {
    .name = "kernel", .size = sizeof(Handle), .methods = methods, .index = kernel_index};

void open_kernel(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"scratch", scratch_new},     {"bytes", bytes_new}, {"create_kernel", create_kernel},
        {"kernel_usage", list_usage}, {NULL, NULL},
    };
    class_open(L, &kernel_class);
    class_open(L, &scratch_class);
    class_open(L, &bytes_class);
    class_open(L, &stated_access_class);
    luaL_setfuncs(L, functions, 0);
}
