#include "gemm/bind.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/device.h"
#include "bind/launch.h"
#include "core/device.h"
#include "core/queue.h"
#include "gemm/location.h"
#include "gemm/plans.h"
#include "gemm/product_check.h"
#include "gemm/shapes.h"

#include <math.h>

/* check_product(c, a, b, options) -> { outcome, error, product, row, column, actual, expected } */
static int product_verdict(lua_State *L) {
    static const char *const outcomes[] = {"right", "undecided", "wrong"};
    static const char *const keys[] = {"rows", "tolerance", "transpose_a", "transpose_b", NULL};
    lua_settop(L, 4);
    check_options(L, 4, keys);
    Product product = {.transpose_a = option_flag(L, 4, "transpose_a", false),
                       .transpose_b = option_flag(L, 4, "transpose_b", false),
                       .exact_rows = (size_t)option_whole(L, 4, "rows", 1, 0)};
    product.tolerance = option_number(L, 4, "tolerance", 0);
    if (!isfinite(product.tolerance) || product.tolerance < 0)
        raise_misuse(L, "tolerance must be finite and not negative");
    product.c = check_array(L, 1);
    product.a = check_array(L, 2);
    product.b = check_array(L, 3);
    Error error;
    ProductVerdict verdict;
    require_ok(L, check_product(&product, &verdict, &error), &error);
    lua_newtable(L);
    set_string(L, "outcome", outcomes[verdict.outcome]);
    set_number(L, "error", verdict.largest_error);
    set_integer(L, "product", verdict.product + 1);
    set_integer(L, "row", verdict.row + 1);
    set_integer(L, "column", verdict.column + 1);
    set_number(L, "actual", verdict.actual);
    set_number(L, "expected", verdict.expected);
    return 1;
}

static const Class plans_class = {.name = "GEMM plans", .size = sizeof(Handle), .unscoped = true};

/* gemm_plans(device) -> plans */
static int new_plans(lua_State *L) {
    class_check(L, 1, &device_class);
    Handle *handle = handle_new(L, &plans_class, 1);
    Error error;
    handle->object = plans_create(handle_object(L, 1, &device_class), &error);
    require_ok(L, handle->object, &error);
    return 1;
}

static void push_request(lua_State *L, const Request *request, size_t workspace_limit) {
    lua_newtable(L);
    set_string(L, "type", request->is_double ? "double" : "float");
    set_integer(L, "m", request->m);
    set_integer(L, "n", request->n);
    set_integer(L, "k", request->k);
    set_integer(L, "count", request->count);
    set_boolean(L, "transpose_a", request->transpose_a);
    set_boolean(L, "transpose_b", request->transpose_b);
    set_boolean(L, "aligned", request->aligned);
    set_boolean(L, "write_only", request->write_only);
    set_integer(L, "workspace_limit", workspace_limit);
}

/* Has Lua plan a request for the plans at `index`. */
static Plan *make_plan(lua_State *L, int index, const Request *request, size_t workspace_limit) {
    int top = lua_gettop(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "hmem.gemm.planner");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "for_library");
    lua_getiuservalue(L, index, HANDLE_DEVICE);
    push_request(L, request, workspace_limit);
    lua_call(L, 2, 2);
    int list = lua_gettop(L) - 1;
    size_t bytes = check_size(L, list + 1, "the workspace");
    Batch batch = push_launch_list(L, list);
    read_launch_list(L, list, lua_gettop(L), &batch);
    Error error;
    Plan *plan = plans_add(handle_object(L, index, &plans_class), request, &batch, bytes, &error);
    require_ok(L, plan, &error);
    lua_settop(L, top);
    return plan;
}

/* Sees to it that a request has a plan, and that a queue has the workspace for it. Each time that
 * the device has no room, the request is planned again with half as much. */
static void prepare(lua_State *L, int index, const Request *request, cl_command_queue queue) {
    Plans *plans = handle_object(L, index, &plans_class);
    Plan *plan = plans_find(plans, request);
    if (!plan)
        plan = make_plan(L, index, request, plans_workspace_limit(plans->object.device));
    for (;;) {
        plans = handle_object(L, index, &plans_class); /* Lua may have closed them meanwhile */
        size_t bytes = plan->workspace_bytes;
        Error error;
        if (lanes_reserve(&plans->lanes, plans->object.device, queue, bytes, &error))
            return;
        require_ok(L, error.kind == ERROR_MEMORY && bytes > 0, &error);
        plan = make_plan(L, index, request, bytes / 2);
    }
}

int prepare_request(lua_State *L) {
    luaL_checktype(L, 2, LUA_TLIGHTUSERDATA);
    prepare(L, 1, lua_touserdata(L, 2), lua_touserdata(L, 3));
    return 0;
}

static Location location_of(lua_State *L, const Memory *memory) {
    Location location = {.start = (uintptr_t)memory->pointer};
    Error error;
    if (memory->buffer)
        require_ok(L, location_of_buffer(memory->buffer, &location, &error), &error);
    return location;
}

/* The simplified call of the arguments (c, a, b, options). It allocates nothing, so the memories
 * stay valid until the caller does. */
static Call check_call(lua_State *L, Memory *memories[MATRICES]) {
    Call call = {.request = {.transpose_a = option_flag(L, 4, "transpose_a", false),
                             .transpose_b = option_flag(L, 4, "transpose_b", false)},
                 .alpha = option_number(L, 4, "alpha", 1),
                 .beta = option_number(L, 4, "beta", 0)};
    const Array *const arrays[MATRICES] = {check_array(L, 1), check_array(L, 2), check_array(L, 3)};
    const Type *type = arrays[MATRIX_C]->type;
    Error error;
    require_ok(L, shapes_to_call(arrays, &call, &error), &error);
    call.request.is_double = type->scalar == SCALAR_DOUBLE;
    require_ok(L, call_simplify(&call, &error), &error);
    Location location[MATRICES];
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        Memory *memory = memories[matrix] = arrays[matrix]->memory;
        if (arrays[matrix]->type->scalar != (call.request.is_double ? SCALAR_DOUBLE : SCALAR_FLOAT))
            raise_misuse(L, "the matrices must be all float or all double");
        require_same_device(L, memory, memories[MATRIX_C]->object.device, "an input");
        location[matrix] = location_of(L, memory);
    }
    require_ok(L, locations_check(&call, location, "cab", &error), &error);
    return call;
}

/* gemm_request(c, a, b, transposes) -> what a planner takes */
static int describe_request(lua_State *L) {
    static const char *const keys[] = {"transpose_a", "transpose_b", NULL};
    lua_settop(L, 4);
    check_options(L, 4, keys);
    Memory *memories[MATRICES];
    Call call = check_call(L, memories);
    push_request(L, &call.request, plans_workspace_limit(memories[MATRIX_C]->object.device));
    return 1;
}

/* gemm_multiply(c, a, b, options, plans) */
static int multiply(lua_State *L) {
    static const char *const keys[] = {"alpha", "beta", "transpose_a", "transpose_b", NULL};
    lua_settop(L, 5);
    check_options(L, 4, keys);
    for (;;) {
        Memory *memories[MATRICES];
        Call call = check_call(L, memories);
        Plans *plans = handle_object(L, 5, &plans_class);
        require_same_device(L, memories[MATRIX_C], plans->object.device, "c");
        if (call.request.count == 0)
            return 0;
        cl_command_queue queue = plans->object.device->queue->handle;
        Plan *plan = plans_find(plans, &call.request);
        const Lane *lane = plan ? lanes_find(&plans->lanes, queue, plan->workspace_bytes) : NULL;
        if (lane) {
            Error error;
            require_ok(L, plan_submit(plan, lane, &call, memories, &error), &error);
            return 0;
        }
        prepare(L, 5, &call.request, queue); /* which may close anything, so all is fetched again */
    }
}

void open_product(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"check_product", product_verdict},
        {"gemm_plans", new_plans},
        {"gemm_request", describe_request},
        {"gemm_multiply", multiply},
        {NULL, NULL},
    };
    class_open(L, &plans_class);
    luaL_setfuncs(L, functions, 0);
}
