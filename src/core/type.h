/* Element types: OpenCL C's own, and a program's structs as its compiler laid them out. */
#ifndef HMEM_CORE_TYPE_H
#define HMEM_CORE_TYPE_H

#include "core/scalar.h"

typedef enum { TYPE_SCALAR, TYPE_VECTOR, TYPE_LIST, TYPE_STRUCT, TYPE_POINTER } TypeKind;

enum { MAX_TYPE_DEPTH = 32 };

typedef struct Type Type;

typedef struct {
    const char *name;
    size_t offset;
    const Type *type;
    bool shadowed; /* another member of its union covers its bytes */
} Field;

struct Type {
    TypeKind kind;
    const char *name;
    size_t size;
    size_t count;        /* lanes, list items or fields */
    Scalar scalar;       /* of a scalar or a vector */
    const Type *element; /* of a vector or a list */
    bool is_union;
    unsigned depth;
    Field fields[];
};

/* Whether an array of it is nothing but scalars of one type, with no padding. */
bool type_is_dense(const Type *type);

/* Whether the two have the same layout and field names. */
bool type_equals(const Type *a, const Type *b);

/* NULL unless the type is a struct with that field. */
const Field *type_field(const Type *type, const char *name);

/* Calls `visit` for each run of like scalars in `count` elements, in order, until it returns false.
 * Padding and pointers are passed over. */
typedef bool (*RunVisitor)(void *context, size_t offset, Scalar scalar, size_t count);
bool type_each_run(const Type *type, size_t offset, size_t count, RunVisitor visit, void *context);

#endif
