/* Typed, shaped memory, and walking it in host blocks of bounded size. */
#ifndef HMEM_CORE_ARRAY_H
#define HMEM_CORE_ARRAY_H

#include "core/memory.h"
#include "core/type.h"

enum { MAX_RANK = 64 }; /* as in NumPy 2 */

/* A description, which owns nothing. The last axis is the contiguous one. */
typedef struct {
    Memory *memory;
    const Type *type;
    size_t count;
    size_t rank, shape[MAX_RANK];
} Array;

/* Receives `count` elements from element `first` on, and may stop the walk with an error. */
typedef bool (*BlockVisitor)(void *context, void *block, size_t first, size_t count, Error *error);

bool array_read_blocks(const Array *array, BlockVisitor consume, void *context, Error *error);

/* Bytes of a block that `produce` never writes, such as padding, are zero. */
bool array_write_blocks(const Array *array, BlockVisitor produce, void *context, Error *error);

/* The most elements that a block of this array holds. */
size_t array_block_count(const Array *array);

#endif
