#include "capture/binaries.h"

#include "capture/hash.h"
#include "capture/journal.h"
#include "capture/settings.h"
#include "capture/spool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { DIGITS = 16 };

static bool path_of(const void *binary, size_t size, char path[PATH_MAX]) {
    return settings()->binaries && binary && size > 0 &&
           snprintf(path, PATH_MAX, "%s/binary-%016" PRIx64, settings()->binaries,
                    hash_bytes(0, binary, size)) < PATH_MAX;
}

/* lua/hmem/capture/binaries.lua keeps and fetches the sources that these records name. */
static void describe(const char *kind, uint64_t identity) {
    Record record;
    record_begin(&record, kind);
    record_hash(&record, "identity", identity);
    record_end(&record);
}

void binaries_remember(const void *binary, size_t size, uint64_t identity) {
    char path[PATH_MAX], digits[DIGITS + 1];
    snprintf(digits, sizeof digits, "%016" PRIx64, identity);
    if (path_of(binary, size, path) && write_file(path, 0, digits, DIGITS))
        describe("remembered", identity);
}

uint64_t binaries_recall(const void *binary, size_t size) {
    char path[PATH_MAX];
    size_t length = 0;
    char *digits = path_of(binary, size, path) ? read_file(path, &length) : NULL;
    uint64_t identity = digits && length == DIGITS ? strtoull(digits, NULL, 16) : 0;
    free(digits);
    if (identity)
        describe("recalled", identity);
    return identity;
}
