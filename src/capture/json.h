/* Reads the JSON that hmem writes for the library. A JSON library would be one more thing to load
 * into the application, and to install wherever an export runs. */
#ifndef HMEM_CAPTURE_JSON_H
#define HMEM_CAPTURE_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Json {
    const char *key;           /* if it is a member of an object */
    const char *text;          /* if it is a string */
    uint64_t number;           /* of a whole number from 0 up; `true` is 1 */
    struct Json *first, *next; /* its first member or item, and the next one of its parent */
    size_t count;              /* its members or items */
} Json;

/* NULL if the file is missing or damaged. The value is kept until the process ends. One thread at a
 * time may call this. */
const Json *json_read(const char *path);

/* These take NULL for an object with no members. A missing member gives NULL or 0. */
const Json *json_member(const Json *object, const char *key);
const char *json_text(const Json *object, const char *key);
uint64_t json_number(const Json *object, const char *key);

/* A string of hexadecimal digits, as a number. */
uint64_t json_hash(const Json *value);

#endif
