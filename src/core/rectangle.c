#include "core/rectangle.h"

/* One end, as OpenCL counts: bytes along a row, then rows, then slices. */
typedef struct {
    const Memory *memory;
    size_t origin[MAX_RECTANGLE_RANK], row_pitch, slice_pitch;
} Side;

typedef struct {
    Side to, from;
    size_t region[MAX_RECTANGLE_RANK];
} RectangleCopy;

static void convert(const Array *array, const size_t *sizes, size_t absent, size_t *converted) {
    for (size_t axis = 0; axis < MAX_RECTANGLE_RANK; axis++)
        converted[axis] = axis < array->rank ? sizes[array->rank - 1 - axis] : absent;
    converted[0] *= array->type->size;
}

static Side side_of(const Array *array, const size_t *corner) {
    size_t whole[MAX_RECTANGLE_RANK];
    convert(array, array->shape, 1, whole);
    Side side = {array->memory, .row_pitch = whole[0], .slice_pitch = whole[0] * whole[1]};
    convert(array, corner, 0, side.origin);
    return side;
}

static bool is_buffer(const Side *side) {
    return side->memory->kind->api == API_BUFFER;
}

static cl_mem buffer_of(Side *side) {
    size_t offset = 0;
    cl_mem buffer = memory_buffer_for_regions(side->memory, &offset);
    side->origin[0] += offset;
    return buffer;
}

static bool enqueue_rectangle(const void *details, const Slot *slot, Error *error) {
    const RectangleCopy *copy = details;
    Side sides[] = {copy->to, copy->from}, *to = &sides[0], *from = &sides[1];
    cl_mem target = buffer_of(to), source = buffer_of(from);
    if (!is_buffer(from))
        return CALL(error, clEnqueueWriteBufferRect, slot->queue, target, CL_FALSE, to->origin,
                    from->origin, copy->region, to->row_pitch, to->slice_pitch, from->row_pitch,
                    from->slice_pitch, from->memory->pointer, SLOT_EVENTS(slot));
    if (!is_buffer(to))
        return CALL(error, clEnqueueReadBufferRect, slot->queue, source, CL_FALSE, from->origin,
                    to->origin, copy->region, from->row_pitch, from->slice_pitch, to->row_pitch,
                    to->slice_pitch, to->memory->pointer, SLOT_EVENTS(slot));
    return CALL(error, clEnqueueCopyBufferRect, slot->queue, source, target, from->origin,
                to->origin, copy->region, from->row_pitch, from->slice_pitch, to->row_pitch,
                to->slice_pitch, SLOT_EVENTS(slot));
}

static bool ranges_meet(size_t a, size_t a_size, size_t b, size_t b_size) {
    return a < b + b_size && b < a + a_size;
}

/* Blocks of one array are compared exactly. Two views of the same bytes count as overlapping. */
static bool overlaps(const RectangleCopy *copy) {
    const Side *to = &copy->to, *from = &copy->from;
    bool shared = to->memory->root == from->memory->root &&
                  ranges_meet(to->memory->offset, to->memory->bytes, from->memory->offset,
                              from->memory->bytes);
    for (size_t axis = 0; to->memory == from->memory && axis < MAX_RECTANGLE_RANK; axis++)
        shared = shared && ranges_meet(to->origin[axis], copy->region[axis], from->origin[axis],
                                       copy->region[axis]);
    return shared;
}

static bool has_call(const Side *to, const Side *from) {
    const Side *other = is_buffer(to) ? from : to;
    return (is_buffer(to) || is_buffer(from)) &&
           (is_buffer(other) || other->memory->kind->host_visible);
}

bool rectangle_copy(const Rectangle *rectangle, const Order *order, Event **event, Error *error) {
    RectangleCopy copy = {.to = side_of(rectangle->to, rectangle->to_corner),
                          .from = side_of(rectangle->from, rectangle->from_corner)};
    convert(rectangle->to, rectangle->shape, 1, copy.region);
    if (!has_call(&copy.to, &copy.from))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "OpenCL has no rectangular copy from %s to %s memory: one end must be a "
                    "buffer, and the other a buffer or memory that the host can use directly",
                    copy.from.memory->kind->name, copy.to.memory->kind->name);
    Use uses[] = {{.memory = rectangle->from->memory, .access = ACCESS_READ},
                  {.memory = rectangle->to->memory, .access = ACCESS_WRITE}};
    Command command = {.name = "rectangular copy",
                       .activity = !is_buffer(&copy.from) ? ACTIVITY_UPLOAD
                                   : !is_buffer(&copy.to) ? ACTIVITY_DOWNLOAD
                                                          : ACTIVITY_OTHER,
                       .bytes = copy.region[0] * copy.region[1] * copy.region[2],
                       .uses = uses,
                       .use_count = 2,
                       .enqueue = enqueue_rectangle,
                       .details = &copy};
    if (command.bytes == 0)
        return command_mark(order, event, error);
    if (overlaps(&copy))
        return FAIL(error, ERROR_MISUSE, "the source and the destination of a copy overlap");
    return command_submit(&command, order, event, error);
}
