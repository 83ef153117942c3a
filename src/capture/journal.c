#include "capture/journal.h"

#include "capture/settings.h"
#include "capture/spool.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

static bool begin_value(Record *record, const char *key) {
    if (!record->stream)
        return false;
    if (record->needs_comma)
        fputc(',', record->stream);
    if (key)
        fprintf(record->stream, "\"%s\":", key);
    record->needs_comma = true;
    return true;
}

void record_begin(Record *record, const char *kind) {
    *record = (Record){0};
    if (settings()->spool)
        record->stream = open_memstream(&record->text, &record->length);
    /* A line that a full disk cut short must not take this one with it. */
    if (record->stream)
        fputc('\n', record->stream);
    record_open(record, NULL, '{');
    record_text(record, "kind", kind);
}

void record_number(Record *record, const char *key, uint64_t value) {
    if (begin_value(record, key))
        fprintf(record->stream, "%" PRIu64, value);
}

void record_numbers(Record *record, const char *key, const size_t *values, size_t count) {
    record_open(record, key, '[');
    for (size_t i = 0; i < count; i++)
        record_number(record, NULL, values[i]);
    record_close(record, ']');
}

void record_text(Record *record, const char *key, const char *value) {
    if (!value || !begin_value(record, key))
        return;
    fputc('"', record->stream);
    for (const unsigned char *next = (const unsigned char *)value; *next; next++)
        if (*next < ' ' || *next == '"' || *next == '\\')
            fprintf(record->stream, "\\u%04x", *next);
        else
            fputc(*next, record->stream);
    fputc('"', record->stream);
}

void record_hash(Record *record, const char *key, uint64_t value) {
    if (begin_value(record, key))
        fprintf(record->stream, "\"%016" PRIx64 "\"", value);
}

void record_bytes(Record *record, const char *key, const void *bytes, size_t size) {
    if (!begin_value(record, key))
        return;
    fputc('"', record->stream);
    for (size_t i = 0; i < size; i++)
        fprintf(record->stream, "%02x", ((const unsigned char *)bytes)[i]);
    fputc('"', record->stream);
}

void record_open(Record *record, const char *key, char bracket) {
    if (begin_value(record, key))
        fputc(bracket, record->stream);
    record->needs_comma = false;
}

void record_close(Record *record, char bracket) {
    if (record->stream)
        fputc(bracket, record->stream);
    record->needs_comma = true;
}

static bool write_record(Record *record, const char *name) {
    static pthread_mutex_t appending = PTHREAD_MUTEX_INITIALIZER;
    record_close(record, '}');
    bool written = record->stream && fclose(record->stream) == 0;
    pthread_mutex_lock(&appending);
    written = written && spool_write(name, SPOOL_APPEND, record->text, record->length);
    pthread_mutex_unlock(&appending);
    free(record->text);
    return written;
}

void record_end(Record *record) {
    if (settings()->spool && !write_record(record, "journal"))
        spool_shared()->lost_records++;
}

bool record_save(Record *record, const char *name) {
    return write_record(record, name);
}

void journal_span(const char *activity, uint64_t from, const char *library) {
    Record record;
    record_begin(&record, "span");
    record_text(&record, "activity", activity);
    record_number(&record, "from", from);
    record_number(&record, "to", now());
    record_text(&record, "library", library);
    record_end(&record);
}
