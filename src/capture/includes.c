#include "capture/includes.h"

#include "capture/hash.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DIRECTORIES = 256, MAX_HEADERS = 1024, MAX_DEPTH = 64 };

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
    if (settings()->timing && !spool_write(name, 0, text, size))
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

static bool first_scan(Search *search, uint64_t hash) {
    for (size_t i = 0; i < search->scanned_count; i++)
        if (search->scanned[i] == hash)
            return false;
    if (search->scanned_count == MAX_HEADERS)
        return false;
    search->scanned[search->scanned_count++] = hash;
    return true;
}

/* One #include line. */
typedef struct {
    uint64_t from;     /* the hash of the text that it stands in */
    uint64_t previous; /* that of its last candidate, or 0 */
    int depth;
    bool is_angled;
    char name[NAME_MAX + 1], path[PATH_MAX];
} Include;

static void scan(Search *search, const char *text, uint64_t hash, const char *beside, int depth);

/* `beside` is where the header's own includes may lie, or NULL. */
static void add_candidate(Search *search, Include *include, const char *place, const char *text,
                          const char *beside) {
    uint64_t hash = save_text(text, strlen(text));
    if (hash != include->previous)
        search->hash = hash_bytes(search->hash, &hash, sizeof hash);
    include->previous = hash;
    record_open(search->record, NULL, '{');
    record_hash(search->record, "from", include->from);
    record_text(search->record, "name", include->name);
    record_text(search->record, "place", place);
    record_text(search->record, "beside", beside);
    record_hash(search->record, "text", hash);
    record_close(search->record, '}');
    scan(search, text, hash, beside, include->depth + 1);
}

static bool try_directory(Search *search, Include *include, const char *place,
                          const char *directory) {
    char *path = include->path;
    size_t size = 0;
    int length = include->name[0] == '/'
                     ? snprintf(path, PATH_MAX, "%s", include->name)
                     : snprintf(path, PATH_MAX, "%s/%s", directory, include->name);
    char *text = length < PATH_MAX ? read_file(path, &size) : NULL;
    if (!text)
        return false;
    *strrchr(path, '/') = '\0';
    add_candidate(search, include, place, text, path);
    free(text);
    return true;
}

/* Compilers agree that an embedded header comes first, then for a quoted name the includer's
 * folder, and that an earlier -I wins over a later one. They differ on the working folder. */
static void add_candidates(Search *search, Include *include, const char *beside) {
    for (size_t i = 0; i < search->unit->header_count; i++) {
        if (strcmp(search->unit->headers[i].name, include->name) == 0) {
            add_candidate(search, include, "embedded", search->unit->headers[i].text, NULL);
            return;
        }
    }
    if (beside && !include->is_angled && try_directory(search, include, "beside", beside))
        return;
    try_directory(search, include, "working", ".");
    for (size_t i = 0; i < search->directory_count; i++)
        if (try_directory(search, include, "option", search->directories[i]))
            return;
}

/* Whether the line is an #include with a name in quotes or angle brackets. */
static bool read_include(const char *line, Include *include) {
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
    memcpy(include->name, line + 1, length);
    include->name[length] = '\0';
    include->is_angled = *line == '<';
    include->previous = 0;
    return true;
}

static void scan(Search *search, const char *text, uint64_t hash, const char *beside, int depth) {
    if (depth == MAX_DEPTH || !first_scan(search, hash))
        return;
    Include *include =
        malloc(sizeof *include); /* The application's thread may have a small stack. */
    if (!include)
        return;
    include->from = hash;
    include->depth = depth;
    for (const char *line = text; *line; line += *line == '\n') {
        if (read_include(line, include))
            add_candidates(search, include, beside);
        line += strcspn(line, "\n");
    }
    free(include);
}

static void describe_folders(Record *record, const Search *search) {
    char *working = getcwd(NULL, 0);
    record_text(record, "working", working);
    free(working);
    record_open(record, "directories", '[');
    for (size_t i = 0; i < search->directory_count; i++)
        record_text(record, NULL, search->directories[i]);
    record_close(record, ']');
}

uint64_t describe_unit(Record *record, const Unit *unit) {
    uint64_t text = save_text(unit->text, strlen(unit->text));
    Search search = {.record = record, .unit = unit, .hash = text};
    char *options = strdup(unit->options ? unit->options : "");
    char *kept = options ? calloc(strlen(options) + 1, 1) : NULL;
    record_hash(record, "text", text);
    if (kept) {
        split_options(&search, options, kept);
        record_text(record, "options", kept);
        search.hash = hash_bytes(search.hash, kept, strlen(kept));
        record_open(record, "includes", '[');
        scan(&search, unit->text, text, NULL, 0);
        record_close(record, ']');
        describe_folders(record, &search);
    }
    free(kept);
    free(options);
    return search.hash;
}
