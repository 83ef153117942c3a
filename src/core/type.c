#include "core/type.h"

#include <string.h>

bool type_is_dense(const Type *type) {
    return type->kind == TYPE_SCALAR || (type->kind == TYPE_VECTOR && type->count != 3);
}

bool type_equals(const Type *a, const Type *b) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->size != b->size || a->count != b->count || a->scalar != b->scalar)
        return false;
    if (a->kind == TYPE_LIST)
        return type_equals(a->element, b->element);
    for (size_t i = 0; a->kind == TYPE_STRUCT && i < a->count; i++) {
        const Field *x = &a->fields[i], *y = &b->fields[i];
        if (x->offset != y->offset || strcmp(x->name, y->name) != 0 ||
            !type_equals(x->type, y->type))
            return false;
    }
    return true;
}

const Field *type_field(const Type *type, const char *name) {
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
}

static bool visit_element(const Type *type, size_t offset, RunVisitor visit, void *context) {
    if (type->kind == TYPE_VECTOR || type->kind == TYPE_LIST)
        return type_each_run(type->element, offset, type->count, visit, context);
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++)
        if (!type->fields[i].shadowed &&
            !type_each_run(type->fields[i].type, offset + type->fields[i].offset, 1, visit,
                           context))
            return false;
    return true;
}

bool type_each_run(const Type *type, size_t offset, size_t count, RunVisitor visit, void *context) {
    if (type_is_dense(type))
        return visit(context, offset, type->scalar, count * type->count);
    for (size_t i = 0; i < count; i++)
        if (!visit_element(type, offset + i * type->size, visit, context))
            return false;
    return true;
}
