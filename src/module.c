/* `hmem.core`: everything that C gives to lua/hmem. */
#include "hmem.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/command_buffer.h"
#include "bind/compare.h"
#include "bind/device.h"
#include "bind/event.h"
#include "bind/image.h"
#include "bind/json.h"
#include "bind/kernel.h"
#include "bind/launch.h"
#include "bind/program.h"
#include "bind/queue.h"
#include "bind/sensors.h"
#include "bind/system.h"
#include "bind/timeline.h"
#include "bind/type.h"
#include "bind/view.h"
#include "bind/watch.h"
#include "gemm/bind.h"
#include "scenarios/bind.h"

/* These methods make an object of a class that builds on their own. They are added here, so that
 * the files of bind/ include each other one way only. */
static void add_constructors(lua_State *L) {
    static const luaL_Reg of_devices[] = {
        {"array", array_create},
        {"accessor", array_create_accessor},
        {"queue", queue_new},
        {NULL, NULL},
    };
    static const luaL_Reg of_arrays[] = {
        {"map", view_open}, {"access", stated_access_new}, {NULL, NULL}};
    class_add_methods(L, &device_class, of_devices);
    class_add_methods(L, &array_class, of_arrays);
}

int luaopen_hmem_core(lua_State *L) {
    luaL_checkversion(L);
    lua_newtable(L);
    set_string(L, "version", HMEM_VERSION);
    class_open(L, &array_class);
    class_open(L, &event_class);
    class_open(L, &part_class);
    class_open(L, &queue_class);
    class_open(L, &view_class);
    open_application(L);
    open_array_bulk(L);
    open_compare(L);
    open_device(L);
    open_handles(L);
    open_image(L);
    open_json(L);
    open_kernel(L);
    open_launch(L);
    open_process(L);
    open_product(L);
    open_program(L);
    open_command_buffer(L);
    open_sensors(L);
    open_state(L);
    open_system(L);
    open_timeline(L);
    open_type(L);
    open_watch(L);
    open_scenario_helpers(L);
    add_constructors(L);
    return 1;
}
