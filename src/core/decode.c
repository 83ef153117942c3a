#include "core/decode.h"

#include "core/mapping.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_BYTES = 1 << 16 };

typedef struct {
    const Array *array;
    FILE *file;
    const Encoding *encoding;
    size_t batch;  /* how many records are read at a time */
    char *records; /* room for them */
} Decoder;

static void normalise(const Move *move, unsigned char *data, size_t count) {
    size_t size = scalars[move->stored].size;
    for (size_t i = 0; move->boolean && i < count; i++)
        data[i] = data[i] != 0;
    for (unsigned char *value = data; move->swapped && value < data + count * size; value += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = value[low];
            value[low] = value[high];
            value[high] = byte;
        }
}

static bool convert(Scalar to, void *output, Scalar from, const void *input, size_t count,
                    Error *error) {
    if (to == from) {
        memcpy(output, input, count * scalars[to].size);
        return true;
    }
    double reals[SCALAR_BLOCK];
    uint64_t integers[SCALAR_BLOCK];
    scalar_load_reals(from, input, reals, count);
    if (!scalar_is_real(from))
        scalar_load_integers(from, input, integers, count);
    for (size_t i = 0; i < count; i++) {
        bool fits = false;
        if (scalar_is_real(to))
            fits = scalar_holds_real(to, reals[i]);
        else if (scalar_is_real(from))
            fits = scalar_from_real(to, reals[i], &integers[i]);
        else
            fits = scalar_holds(to, from, integers[i]);
        if (!fits)
            return FAIL(error, ERROR_INPUT, "it holds %.17g, which is no %s", reals[i],
                        scalars[to].name);
    }
    if (scalar_is_real(to))
        scalar_store_reals(to, output, reals, count);
    else
        scalar_store_integers(to, output, integers, count);
    return true;
}

/* Where a move's numbers lie: `count` side by side, in each of many records or elements. */
typedef struct {
    char *start;
    size_t size, count, stride;
} Strided;

/* Copies the numbers from `first` on between there and a place where they lie side by side. */
static void exchange(Strided spread, size_t first, size_t count, void *packed, bool gather) {
    bool dense = spread.count * spread.size == spread.stride;
    for (size_t done = 0, run = 0; done < count; done += run) {
        size_t record = (first + done) / spread.count, lane = (first + done) % spread.count;
        run = dense || count - done < spread.count - lane ? count - done : spread.count - lane;
        char *far = spread.start + record * spread.stride + lane * spread.size;
        char *near = (char *)packed + done * spread.size;
        memcpy(gather ? near : far, gather ? far : near, run * spread.size);
    }
}

static bool apply(const Decoder *decoder, const Move *move, char *elements, size_t records,
                  Error *error) {
    Strided from = {decoder->records + move->from, scalars[move->stored].size, move->count,
                    decoder->encoding->record_size};
    Strided to = {elements + move->to, scalars[move->wanted].size, move->count,
                  decoder->array->type->size};
    uint64_t stored[SCALAR_BLOCK], wanted[SCALAR_BLOCK];
    for (size_t done = 0, total = records * move->count; done < total; done += SCALAR_BLOCK) {
        size_t n = total - done < SCALAR_BLOCK ? total - done : SCALAR_BLOCK;
        exchange(from, done, n, stored, true);
        normalise(move, (unsigned char *)stored, n);
        if (!convert(move->wanted, wanted, move->stored, stored, n, error))
            return false;
        exchange(to, done, n, wanted, false);
    }
    return true;
}

/* Whether a record of the file has the very bytes of an element. */
static bool is_verbatim(const Encoding *encoding, const Type *type) {
    const Move *move = encoding->moves;
    return encoding->move_count == 1 && move->stored == move->wanted && !move->boolean &&
           !move->swapped && encoding->record_size == type->size &&
           move->count * scalars[move->wanted].size == type->size;
}

static bool read_records(const Decoder *decoder, void *records, size_t count, Error *error) {
    return fread(records, decoder->encoding->record_size, count, decoder->file) == count ||
           FAIL(error, ERROR_INPUT, "it is truncated");
}

static bool decode_block(void *context, void *block, size_t first, size_t count, Error *error) {
    (void)first;
    const Decoder *decoder = context;
    const Encoding *encoding = decoder->encoding;
    if (is_verbatim(encoding, decoder->array->type))
        return read_records(decoder, block, count, error);
    for (size_t done = 0; done < count; done += decoder->batch) {
        size_t n = count - done < decoder->batch ? count - done : decoder->batch;
        char *elements = (char *)block + done * decoder->array->type->size;
        if (!read_records(decoder, decoder->records, n, error))
            return false;
        for (size_t i = 0; i < encoding->move_count; i++)
            if (!apply(decoder, &encoding->moves[i], elements, n, error))
                return false;
    }
    return true;
}

/* Walks the file in its own order, with an odometer whose first axis turns fastest. */
static bool scatter_columns(Decoder *decoder, char *values, char *data, Error *error) {
    const Array *array = decoder->array;
    size_t size = array->type->size, place = 0;
    size_t index[MAX_RANK] = {0}, stride[MAX_RANK];
    for (size_t axis = array->rank, step = size; axis-- > 0; step *= array->shape[axis])
        stride[axis] = step;
    for (size_t done = 0; done < array->count; done += decoder->batch) {
        size_t n = array->count - done < decoder->batch ? array->count - done : decoder->batch;
        if (!decode_block(decoder, values, done, n, error))
            return false;
        for (size_t i = 0; i < n; i++) {
            memcpy(data + place, values + i * size, size);
            for (size_t axis = 0; axis < array->rank; axis++) {
                place += stride[axis];
                if (++index[axis] < array->shape[axis])
                    break;
                place -= stride[axis] * array->shape[axis];
                index[axis] = 0;
            }
        }
    }
    return true;
}

static bool decode_columns(Decoder *decoder, Error *error) {
    Memory *memory = decoder->array->memory;
    char *values = allocate(decoder->batch, decoder->array->type->size, error);
    Mapping *mapping =
        values ? mapping_open(memory, ACCESS_DISCARD, 0, memory->bytes, error) : NULL;
    bool ok =
        mapping &&
        mapping_close_after(mapping, scatter_columns(decoder, values, mapping->data, error), error);
    free(values);
    return ok;
}

bool decode_file(const Array *array, FILE *file, const Encoding *encoding, Error *error) {
    size_t size = array->type->size, record_size = encoding->record_size;
    size_t batch = 1 + BATCH_BYTES / (size > record_size ? size : record_size);
    Decoder decoder = {array, file, encoding, batch, allocate(batch, record_size, error)};
    bool ok = decoder.records && (encoding->column_major && array->rank >= 2
                                      ? decode_columns(&decoder, error)
                                      : array_write_blocks(array, decode_block, &decoder, error));
    free(decoder.records);
    return ok;
}
