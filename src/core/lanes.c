#include "core/lanes.h"

#include <stdio.h>
#include <string.h>

/* A 4x4 matrix is still a record of different things; a longer list is data of one kind. */
enum { LONGEST_LIST_OF_LANES = 16 };

static size_t member_count(const Type *type) {
    return type->kind == TYPE_STRUCT ? type->count : 0;
}

static bool has_items(const Type *type) {
    return type->kind == TYPE_VECTOR || type->kind == TYPE_LIST;
}

static bool items_have_own_lanes(const Type *type) {
    return type->count <= LONGEST_LIST_OF_LANES && type_is_dense(type->element);
}

size_t lanes_count(const Type *type) {
    if (has_items(type))
        return lanes_count(type->element) * (items_have_own_lanes(type) ? type->count : 1);
    size_t count = type->kind == TYPE_SCALAR;
    for (size_t i = 0; i < member_count(type); i++)
        count += type->fields[i].shadowed ? 0 : lanes_count(type->fields[i].type);
    return count;
}

typedef struct {
    LaneVisitor visit;
    void *context;
} Walk;

static void visit_scalars(const Walk *walk, Run all) {
    for (size_t done = 0; done < all.count; done += SCALAR_BLOCK) {
        Run run = all;
        run.offset = run_offset(&all, done);
        run.count = all.count - done < SCALAR_BLOCK ? all.count - done : SCALAR_BLOCK;
        walk->visit(walk->context, &run);
    }
}

static void visit_elements(const Walk *walk, const Type *type, size_t lane, size_t offset,
                           size_t count) {
    if (type_is_dense(type)) {
        visit_scalars(walk, (Run){offset, count * type->count, type->scalar, lane, type->count});
        return;
    }
    for (size_t i = 0; i < count; i++, offset += type->size) {
        if (has_items(type) && items_have_own_lanes(type)) {
            size_t lanes = lanes_count(type);
            visit_scalars(walk, (Run){offset, lanes, type->element->scalar, lane, lanes});
        } else if (has_items(type)) {
            visit_elements(walk, type->element, lane, offset, type->count);
        }
        for (size_t m = 0, next = lane; m < member_count(type); m++) {
            const Field *member = &type->fields[m];
            if (member->shadowed)
                continue;
            visit_elements(walk, member->type, next, offset + member->offset, 1);
            next += lanes_count(member->type);
        }
    }
}

void lanes_each_run(const Type *type, size_t count, LaneVisitor visit, void *context) {
    visit_elements(&(Walk){visit, context}, type, 0, 0, count);
}

void lanes_name_part(const Type *type, size_t offset, PartName name) {
    name[0] = '\0';
    while (has_items(type) || member_count(type) > 0) {
        size_t used = strlen(name);
        if (has_items(type)) {
            type = type->element;
            snprintf(name + used, sizeof(PartName) - used, "[%zu]", offset / type->size + 1);
            offset %= type->size;
        } else {
            const Field *member = &type->fields[member_count(type) - 1];
            while (member > type->fields && (member->shadowed || member->offset > offset))
                member--;
            snprintf(name + used, sizeof(PartName) - used, ".%s", member->name);
            offset -= member->offset;
            type = member->type;
        }
    }
}
