/* An element seen as its fields: the numbers, vectors and lists at the ends of its structs.
 * They are numbered from 0, and the items of a list of structs share their numbers. */
#ifndef HMEM_CORE_FIELDS_H
#define HMEM_CORE_FIELDS_H

#include "core/array.h"

/* Visits `count` elements in order, in runs of at most SCALAR_BLOCK like scalars. Padding and
 * pointers are passed over. */
typedef void (*FieldVisitor)(void *context, size_t field, size_t offset, Scalar scalar,
                             size_t count);
void fields_each_run(const Type *type, size_t count, FieldVisitor visit, void *context);

/* Names the scalar at an offset in one element as Lua would reach it, as in ".position[2]". */
void fields_describe(const Type *type, size_t offset, char *text, size_t size);

/* For each field, the median size of its finite values, to within 6%. The caller frees the list. */
double *fields_typical_sizes(const Array *array, Error *error);

#endif
