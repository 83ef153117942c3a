#include "bind/sensors.h"

#include "bind/device.h"
#include "core/sensors.h"

static const Class sensors_class = {.name = "sensors", .size = sizeof(Sensors), .plain = true};

/* find_sensors(device) -> its sensors and its highest clock in MHz, or nil and why it has none */
static int find_sensors(lua_State *L) {
    Sensors found = {0};
    Error error;
    if (!sensors_open(handle_object(L, 1, &device_class), &found, &error)) {
        lua_pushnil(L);
        lua_pushstring(L, error.message);
        return 2;
    }
    *(Sensors *)class_new(L, &sensors_class, 0) = found;
    lua_pushinteger(L, found.max_mhz);
    return 2;
}

/* read_clock(sensors) -> MHz, NVML's bits for what holds it down; or nothing */
static int read_clock(lua_State *L) {
    unsigned mhz = 0;
    uint64_t reasons = 0;
    if (!sensors_read_clock(class_check(L, 1, &sensors_class), &mhz, &reasons))
        return 0;
    lua_pushinteger(L, mhz);
    lua_pushinteger(L, (lua_Integer)reasons);
    return 2;
}

/* read_energy(sensors) -> joules, or nothing */
static int read_energy(lua_State *L) {
    double joules = 0;
    if (!sensors_read_energy(class_check(L, 1, &sensors_class), &joules))
        return 0;
    lua_pushnumber(L, joules);
    return 1;
}

void open_sensors(lua_State *L) {
    static const luaL_Reg functions[] = {{"find_sensors", find_sensors},
                                         {"read_clock", read_clock},
                                         {"read_energy", read_energy},
                                         {NULL, NULL}};
    class_open(L, &sensors_class);
    luaL_setfuncs(L, functions, 0);
}
