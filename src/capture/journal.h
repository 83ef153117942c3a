/* A line of JSON for each thing that happens rarely: a build, a new kernel, a snapshot. */
#ifndef HMEM_CAPTURE_JOURNAL_H
#define HMEM_CAPTURE_JOURNAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A record being written. If memory ran out, it has no stream and nothing is written. */
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
    bool needs_comma;
} Record;

void record_begin(Record *record, const char *kind);

/* Inside a list, the key is NULL. */
void record_number(Record *record, const char *key, uint64_t value);
void record_numbers(Record *record, const char *key, const size_t *values, size_t count);
void record_text(Record *record, const char *key, const char *value);
void record_hash(Record *record, const char *key, uint64_t value);
void record_bytes(Record *record, const char *key, const void *bytes, size_t size); /* in hex */

/* Opens and closes a list or an object, by its bracket. */
void record_open(Record *record, const char *key, char bracket);
void record_close(Record *record, char bracket);

/* Appends it to the process's journal. */
void record_end(Record *record);

/* Writes it to a file of its own in the spool instead, and says whether that worked. */
bool record_save(Record *record, const char *name);

/* Records that the host spent the time since `from` on something, perhaps for some library. */
void journal_span(const char *activity, uint64_t from, const char *library);

#endif
