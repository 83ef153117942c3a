#include "capture/json.h"

#include "capture/spool.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 16 };

static char peek(char **next) {
    *next += strspn(*next, " \t\r\n");
    return **next;
}

static bool take(char **next, char wanted) {
    if (peek(next) != wanted)
        return false;
    ++*next;
    return true;
}

static char *put_utf8(char *end, unsigned long code) {
    if (code < 0x80) {
        *end++ = (char)code;
        return end;
    }
    if (code < 0x800) {
        *end++ = (char)(0xc0 | code >> 6);
    } else {
        *end++ = (char)(0xe0 | code >> 12);
        *end++ = (char)(0x80 | (code >> 6 & 0x3f));
    }
    *end++ = (char)(0x80 | (code & 0x3f));
    return end;
}

/* Decodes the string where it lies, as no escape is shorter than what it stands for. */
static const char *read_string(char **next) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(next, '"'))
        return NULL;
    char *start = *next, *from = start, *to = start;
    while (*from != '"') {
        if (!from[0] || !from[1])
            return NULL;
        if (*from != '\\') {
            *to++ = *from++;
        } else if (strchr(escapes, from[1])) {
            *to++ = meanings[strchr(escapes, from[1]) - escapes];
            from += 2;
        } else if (from[1] == 'u' && strnlen(from, 6) == 6) {
            to = put_utf8(to, strtoul((char[]){from[2], from[3], from[4], from[5], 0}, NULL, 16));
            from += 6;
        } else {
            return NULL;
        }
    }
    *next = from + 1;
    *to = '\0';
    return start;
}

static bool read_value(char **next, Json *value, int depth);

static bool read_children(char **next, Json *parent, char closing, int depth) {
    if (take(next, closing))
        return true;
    Json **link = &parent->first;
    do {
        Json *child = *link = calloc(1, sizeof *child);
        if (!child)
            return false;
        if (closing == '}' && !((child->key = read_string(next)) && take(next, ':')))
            return false;
        if (!read_value(next, child, depth + 1))
            return false;
        parent->count++;
        link = &child->next;
    } while (take(next, ','));
    return take(next, closing);
}

static bool read_value(char **next, Json *value, int depth) {
    if (depth > MAX_DEPTH)
        return false;
    if (take(next, '{'))
        return read_children(next, value, '}', depth);
    if (take(next, '['))
        return read_children(next, value, ']', depth);
    if (peek(next) == '"') {
        value->text = read_string(next);
        return value->text != NULL;
    }
    size_t length = strcspn(*next, ",]} \t\r\n");
    value->number = **next == 't' ? 1 : strtoull(*next, NULL, 10);
    *next += length;
    return length > 0;
}

const Json *json_read(const char *path) {
    static Json *files; /* each one's text, and its value as its first member */
    Json *file = calloc(2, sizeof *file);
    if (!file)
        return NULL;
    size_t size = 0;
    char *text = read_file(path, &size);
    *file = (Json){.text = text, .first = file + 1, .next = files};
    files = file;
    return text && read_value(&text, file->first, 0) ? file->first : NULL;
}

const Json *json_member(const Json *object, const char *key) {
    const Json *member = object ? object->first : NULL;
    while (member && !(member->key && strcmp(member->key, key) == 0))
        member = member->next;
    return member;
}

const char *json_text(const Json *object, const char *key) {
    const Json *member = json_member(object, key);
    return member ? member->text : NULL;
}

uint64_t json_number(const Json *object, const char *key) {
    const Json *member = json_member(object, key);
    return member ? member->number : 0;
}

uint64_t json_hash(const Json *value) {
    return value && value->text ? strtoull(value->text, NULL, 16) : 0;
}
