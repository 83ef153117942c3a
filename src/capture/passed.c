#include "capture/passed.h"

#include <stdlib.h>
#include <string.h>

Order order_named(const char *name) {
    static const char *const names[] = {
        [UNSIGNED_ORDER] = "unsigned", [SIGNED_ORDER] = "signed", [REAL_ORDER] = "real"};
    for (Order order = UNSIGNED_ORDER; name && order <= REAL_ORDER; order++)
        if (strcmp(name, names[order]) == 0)
            return order;
    return UNORDERED;
}

bool argument_rank(const Argument *argument, Order order, uint64_t *rank) {
    if (order == UNORDERED || argument->kind != ARGUMENT_VALUE || argument->size == 0 ||
        argument->size > sizeof *rank)
        return false;
    /* On a little-endian host, this puts the value's sign in the top bit. */
    uint64_t bits = 0, sign = UINT64_C(1) << 63;
    memcpy((char *)&bits + sizeof bits - argument->size, argument->value, argument->size);
    if (order == UNSIGNED_ORDER)
        *rank = bits;
    else if (order == REAL_ORDER && bits & sign)
        *rank = ~bits;
    else
        *rank = bits ^ sign;
    return true;
}

static int by_key(const void *a, const void *b) {
    uint64_t left = ((const PassedEntry *)a)->key, right = ((const PassedEntry *)b)->key;
    return (left > right) - (left < right);
}

/* An item is a key, or an object with a key and its range. The file has them in order. */
static bool read_list(PassedList *list, const Json *source) {
    list->entries = source ? calloc(source->count + 1, sizeof *list->entries) : NULL;
    if (!list->entries)
        return false;
    for (const Json *item = source->first; item; item = item->next)
        list->entries[list->count++] = (PassedEntry){
            json_hash(item->text ? item : json_member(item, "key")),
            json_hash(json_member(item, "low")), json_hash(json_member(item, "high"))};
    return true;
}

Passed passed_read(const Json *file) {
    Passed passed = {0};
    if (read_list(&passed.unchecked, json_member(file, "unchecked"))) {
        read_list(&passed.launches, json_member(file, "launches"));
        read_list(&passed.ranges, json_member(file, "ranges"));
    }
    return passed;
}

const PassedEntry *passed_find(const PassedList *list, uint64_t key) {
    if (list->count == 0)
        return NULL;
    return bsearch(&(PassedEntry){.key = key}, list->entries, list->count, sizeof *list->entries,
                   by_key);
}
