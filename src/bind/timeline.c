#include "bind/timeline.h"

#include "bind/arguments.h"
#include "bind/device.h"
#include "core/device.h"

static const char *const activity_names[] = {"kernel", "upload", "download", "other"};

static Device *self(lua_State *L) {
    return handle_object(L, 1, &device_class);
}

static Device *finished_device(lua_State *L) {
    Error error;
    require_ok(L, events_finish(self(L), NULL, &error), &error);
    return self(L);
}

/* begin_sample(device) */
static int begin_sample(lua_State *L) {
    Sample *sample = &finished_device(L)->timeline.sample;
    *sample = (Sample){.open = true};
    sample->opened_at = host_nanoseconds();
    return 0;
}

/* The device cannot have worked for longer than the host waited, give or take their clocks. */
static bool is_possible(const Sample *sample, uint64_t wall, size_t resolution) {
    return !sample->impossible &&
           sample->finish - sample->start <= wall + wall / 10 + 2 * resolution + 10000;
}

/* end_sample(device) -> wall ns, device ns, of which transfers. The device time is nil if the
 * timestamps do not cover the work, and false if they are impossible. */
static int end_sample(lua_State *L) {
    Device *device = self(L);
    Sample *sample = &device->timeline.sample;
    Error error;
    uint64_t finished_at = 0;
    bool ok = events_finish(device, &finished_at, &error);
    sample->open = false;
    require_ok(L, ok, &error);
    uint64_t wall = finished_at - sample->opened_at;
    lua_pushinteger(L, (lua_Integer)wall);
    if (!is_possible(sample, wall, device->facts.timer_resolution))
        lua_pushboolean(L, false);
    else if (sample->timed_commands == 0 || sample->unprofiled)
        lua_pushnil(L);
    else
        lua_pushinteger(L, (lua_Integer)(sample->finish - sample->start));
    lua_pushinteger(L, (lua_Integer)sample->transfer_ns);
    return 3;
}

static void append_interval(lua_State *L, Interval interval) {
    lua_createtable(L, 0, 8);
    set_string(L, "name", interval.name);
    set_string(L, "activity", activity_names[interval.activity]);
    set_integer(L, "queue", interval.queue);
    set_integer(L, "bytes", interval.bytes);
    set_integer(L, "host_queued", interval.host_queued);
    set_integer(L, "queued", interval.times.queued);
    set_integer(L, "start", interval.times.start);
    set_integer(L, "finish", interval.times.finish);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

/* sample_chain(device) -> the last sample's timed commands, if they were a few */
static int sample_chain(lua_State *L) {
    Sample sample = self(L)->timeline.sample;
    if (sample.batched || sample.timed_commands < 2 || sample.commands > SAMPLE_INTERVALS)
        return 0;
    lua_createtable(L, (int)sample.commands, 0);
    for (size_t i = 0; i < sample.commands; i++)
        if (sample.first[i].times.finish)
            append_interval(L, sample.first[i]);
    return 1;
}

static void set_total(lua_State *L, const char *key, TransferTotal total) {
    lua_createtable(L, 0, 3);
    set_integer(L, "count", total.count);
    set_integer(L, "bytes", total.bytes);
    set_integer(L, "time", total.ns);
    lua_setfield(L, -2, key);
}

/* device:transfers() */
static int transfers(lua_State *L) {
    const Timeline *timeline = &finished_device(L)->timeline;
    TransferTotal uploads = timeline->uploads, downloads = timeline->downloads;
    lua_createtable(L, 0, 2);
    set_total(L, "upload", uploads);
    set_total(L, "download", downloads);
    return 1;
}

/* distrust_clock(device): its timestamps are ignored from now on */
static int distrust_clock(lua_State *L) {
    finished_device(L)->timeline.clock_is_useless = true;
    return 0;
}

static int allocated_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)self(L)->allocated_bytes);
    return 1;
}

static int start_trace(lua_State *L) {
    Error error;
    require_ok(L, timeline_start_trace(&finished_device(L)->timeline, &error), &error);
    return 0;
}

/* take_trace(device) -> the commands since the last call, and how many more there were */
static int take_trace(lua_State *L) {
    finished_device(L);
    lua_newtable(L);
    for (size_t i = 0; i < self(L)->timeline.trace_count; i++)
        append_interval(L, self(L)->timeline.trace[i]);
    Timeline *timeline = &self(L)->timeline;
    lua_pushinteger(L, (lua_Integer)timeline->trace_dropped);
    timeline->trace_count = timeline->trace_dropped = 0;
    return 2;
}

void open_timeline(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"begin_sample", begin_sample},
        {"end_sample", end_sample},
        {"sample_chain", sample_chain},
        {"transfers", transfers},
        {"allocated_bytes", allocated_bytes},
        {"start_trace", start_trace},
        {"take_trace", take_trace},
        {"distrust_clock", distrust_clock},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
}
