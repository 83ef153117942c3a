/* Reading the values of a file into an array, whatever their type, byte order and axis order. */
#ifndef HMEM_CORE_DECODE_H
#define HMEM_CORE_DECODE_H

#include "core/array.h"

#include <stdio.h>

/* Numbers of one type that lie side by side, both in a file's record and in an array's element. */
typedef struct {
    size_t from, to; /* offsets in the record and in the element */
    size_t count;
    Scalar stored, wanted;
    bool boolean; /* any byte but 0 is 1 */
    bool swapped; /* the byte order is not the host's */
} Move;

typedef struct {
    size_t record_size;
    const Move *moves;
    size_t move_count;
    bool column_major; /* the first axis is the contiguous one */
} Encoding;

/* Each record becomes one element, with zeros where no move reaches. A value that its new type
 * cannot hold is an error. */
bool decode_file(const Array *array, FILE *file, const Encoding *encoding, Error *error);

#endif
