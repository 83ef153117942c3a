#include "bind/image.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/device.h"
#include "bind/queue.h"
#include "bind/type.h"
#include "core/image.h"
#include "core/sampler.h"

/* create_image(device, pixel type, shape, recipe); lua/hmem/device/images.lua makes the recipe. */
static int create_image(lua_State *L) {
    static const char *const keys[] = {"type", "order", "channel", "format", "buffer", NULL};
    lua_settop(L, 4);
    handle_object(L, 1, &device_class);
    check_options(L, 4, keys);
    ImageRecipe recipe = {.format = {(cl_channel_order)option_whole(L, 4, "order", 0, 0),
                                     (cl_channel_type)option_whole(L, 4, "channel", 0, 0)}};
    push_option(L, 4, "type");
    recipe.type = image_type_named(check_text(L, -1, "the image's type"));
    luaL_argcheck(L, recipe.type, 4, "no such type of image");
    push_option(L, 4, "format");
    recipe.format_name = check_text(L, -1, "the format's name");
    bool over_buffer = push_option(L, 4, "buffer");
    ArrayHandle *handle = array_new_of(L, &image_class, 1, 2, 3);
    array_pace_collector(L, handle->array.count * handle->array.type->size);
    Device *device = handle_object(L, 1, &device_class);
    if (over_buffer) {
        recipe.buffer = check_array(L, -2)->memory;
        require_same_device(L, recipe.buffer, device, "the buffer");
    }
    Error error;
    array_adopt(L, handle, image_create(device, &handle->array, &recipe, &error), &error);
    return 1;
}

int image_copy(lua_State *L) {
    static const char *const keys[] = {"queue", "after", NULL};
    bool to_image = class_test(L, 1, &image_class) != NULL;
    int image_index = to_image ? 1 : 2, array_index = to_image ? 2 : 1;
    check_array(L, array_index);
    Event **event = array_begin_transfer(L, keys);
    const Array *array = check_array(L, array_index);
    Device *device = array->memory->object.device;
    require_same_device(L, handle_object(L, image_index, &image_class), device, "the image");
    const Array *image = &((ArrayHandle *)lua_touserdata(L, image_index))->array;
    if (!type_equals(image->type, array->type) || image->count != array->count)
        raise_misuse(L, "the image holds %zu %s, and the array %zu %s", image->count,
                     image->type->name, array->count, array->type->name);
    Error error;
    OrderOptions storage;
    const Order *order = check_order(L, 3, device, &storage);
    require_ok(L, image_transfer(image, array->memory, to_image, order, event, &error), &error);
    return array_end_transfer(L, event);
}

/* sampler(options) */
static int sampler_new(lua_State *L) {
    static const char *const keys[] = {"filter", "address", "normalized", NULL};
    static const char *const filters[] = {"nearest", "linear", NULL};
    static const char *const modes[] = {"clamp_to_edge",   "clamp", "repeat",
                                        "mirrored_repeat", "none",  NULL};
    lua_settop(L, 1);
    check_options(L, 1, keys);
    Sampler sampler = {.normalized = option_flag(L, 1, "normalized", false)};
    if (push_option(L, 1, "filter"))
        sampler.linear = check_choice(L, -1, "the filter", filters) == 1;
    if (push_option(L, 1, "address"))
        sampler.address = (AddressMode)check_choice(L, -1, "the address mode", modes);
    bool repeats = sampler.address == ADDRESS_REPEAT || sampler.address == ADDRESS_MIRRORED_REPEAT;
    if (repeats && !sampler.normalized)
        raise_misuse(L, "%s needs coordinates from 0 to 1; add normalized = true",
                     modes[sampler.address]);
    *(Sampler *)class_new(L, &sampler_class, 0) = sampler;
    return 1;
}

static int image_index(lua_State *L) {
    if (lua_type(L, 2) == LUA_TNUMBER)
        raise_misuse(L, "an image cannot be indexed; copy it to an array");
    return array_class.index(L);
}

static const luaL_Reg methods[] = {{"copy", image_copy}, {NULL, NULL}};

const Class image_class = {
    .name = "image", .size = sizeof(ArrayHandle), .methods = methods, .index = image_index};
const Class sampler_class = {.name = "sampler", .size = sizeof(Sampler), .plain = true};

void open_image(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"create_image", create_image}, {"sampler", sampler_new}, {NULL, NULL}};
    class_open(L, &image_class);
    class_open(L, &sampler_class);
    luaL_setfuncs(L, functions, 0);
}
