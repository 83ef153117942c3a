#include "capture/includes.h"

#include "capture/hash.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIRECTORIES = 64, MAX_HEADERS = 1024, MAX_DEPTH = 64 };

typedef struct {
    Record *record;
    const Unit *unit;
    const char *directories[MAX_DIRECTORIES];
    size_t directory_count;
    uint64_t scanned[MAX_HEADERS];
    size_t scanned_count;
    uint64_t hash;
} Search;

uint64_t save_text(const void *text, size_t size) {
    uint64_t hash = hash_bytes(0, text, size);
    char name[32];
    snprintf(name, sizeof name, "text-%016" PRIx64, hash);
    if (settings()->snapshots && !spool_write(name, 0, text, size))
        spool_remove(name);
    return hash;
}

/* Cuts the next word out of the options. Spaces inside double quotes are part of a word. */
static char *next_word(char **rest) {
    char *word = *rest + strspn(*rest, " \t\r\n"), *end = word;
    for (bool quoted = false; *end && (quoted || !strchr(" \t\r\n", *end)); end++)
        quoted ^= *end == '"';
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}

static char *unquoted(char *word) {
    size_t length = strlen(word);
    if (length < 2 || word[0] != '"' || word[length - 1] != '"')
        return word;
    word[length - 1] = '\0';
    return word + 1;
}

/* Moves the directories of -I from `options` into the search, and the other words into `kept`. */
static void split_options(Search *search, char *options, char *kept) {
    char *end = kept;
    for (char *word; (word = next_word(&options));) {
        if (strncmp(word + (word[0] == '"'), "-I", 2) != 0) {
            end = stpcpy(stpcpy(end, end == kept ? "" : " "), word);
            continue;
        }
        word = unquoted(word);
        char *directory = word[2] ? word + 2 : next_word(&options);
        if (directory && search->directory_count < MAX_DIRECTORIES)
            search->directories[search->directory_count++] = unquoted(directory);
    }
}

/* Whether the line is an #include with a name in quotes or angle brackets. */
static bool included_name(const char *line, char name[NAME_MAX + 1]) {
    line += strspn(line, " \t\xef\xbb\xbf"); /* The last three are a byte-order mark. */
    if (*line != '#')
        return false;
    line += 1 + strspn(line + 1, " \t");
    if (strncmp(line, "include", strlen("include")) != 0)
        return false;
    line += strlen("include");
    line += strspn(line, " \t");
    size_t length = *line == '"' || *line == '<' ? strcspn(line + 1, "\">\n") : 0;
    if (length == 0 || length > NAME_MAX)
        return false;
    memcpy(name, line + 1, length);
    name[length] = '\0';
    return true;
}

static char *read_in(const char *directory, const char *name, char path[PATH_MAX]) {
    size_t size = 0;
    int length = name[0] == '/' ? snprintf(path, PATH_MAX, "%s", name)
                                : snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return length < PATH_MAX ? read_file(path, &size) : NULL;
}

/* The header's text, for the caller to free. `path` becomes where it was found. */
static char *find_header(const Search *search, const char *beside, const char *name,
                         char path[PATH_MAX]) {
    for (size_t i = 0; i < search->unit->header_count; i++)
        if (strcmp(search->unit->headers[i].name, name) == 0) {
            snprintf(path, PATH_MAX, "./%s", name);
            return strdup(search->unit->headers[i].text);
        }
    char *text = read_in(beside, name, path);
    for (size_t i = 0; !text && i < search->directory_count; i++)
        text = read_in(search->directories[i], name, path);
    return text;
}

static bool first_scan(Search *search, uint64_t hash) {
    for (size_t i = 0; i < search->scanned_count; i++)
        if (search->scanned[i] == hash)
            return false;
    if (search->scanned_count == MAX_HEADERS)
        return false;
    search->scanned[search->scanned_count++] = hash;
    return true;
}

static void scan(Search *search, const char *text, uint64_t hash, const char *beside, int depth) {
    if (depth == MAX_DEPTH || !first_scan(search, hash))
        return;
    /* The application's thread may have a small stack. */
    char name[NAME_MAX + 1], *path = malloc(PATH_MAX);
    for (const char *line = text; path && *line; line += *line == '\n') {
        char *header = included_name(line, name) ? find_header(search, beside, name, path) : NULL;
        line += strcspn(line, "\n");
        if (!header)
            continue;
        uint64_t found = save_text(header, strlen(header));
        search->hash = hash_bytes(search->hash, &found, sizeof found);
        record_open(search->record, NULL, '{');
        record_hash(search->record, "from", hash);
        record_text(search->record, "name", name);
        record_hash(search->record, "text", found);
        record_close(search->record, '}');
        *strrchr(path, '/') = '\0';
        scan(search, header, found, path, depth + 1);
        free(header);
    }
    free(path);
}

uint64_t describe_unit(Record *record, const Unit *unit) {
    uint64_t text = save_text(unit->text, strlen(unit->text));
    Search search = {
        .record = record, .unit = unit, .directories = {"."}, .directory_count = 1, .hash = text};
    char *options = strdup(unit->options ? unit->options : "");
    char *kept = options ? calloc(strlen(options) + 1, 1) : NULL;
    record_hash(record, "text", text);
    if (kept) {
        split_options(&search, options, kept);
        record_text(record, "options", kept);
        search.hash = hash_bytes(search.hash, kept, strlen(kept));
        record_open(record, "includes", '[');
        scan(&search, unit->text, text, ".", 0);
        record_close(record, ']');
    }
    free(kept);
    free(options);
    return search.hash;
}
