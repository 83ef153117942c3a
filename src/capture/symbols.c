#include "capture/symbols.h"

#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* A loaded library, or the program itself. */
typedef struct {
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
} Library;

static void *at(uintptr_t address) {
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uintptr_t dynamic_value(const Library *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The dynamic linker has made most of these addresses absolute, but not those of the vDSO. */
static const void *dynamic_table(const Library *library, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_value(library, tag);
    if (address && address < library->base)
        address += library->base;
    return at(address);
}

/* Looks a name up in the library's GNU hash table. */
static void *definition_in(const Library *library, const char *name) {
    const uint32_t *header = dynamic_table(library, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    if (!header || !symbols || !names)
        return NULL;
    uint32_t bucket_count = header[0], first_symbol = header[1], filter_words = header[2];
    const uint32_t *buckets = header + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *chains = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    for (uint32_t i = buckets[hash % bucket_count]; i >= first_symbol && i != STN_UNDEF; i++) {
        const char *own = names + symbols[i].st_name, *wanted = name;
        for (; *own && *own == *wanted; own++)
            wanted++;
        if (*own == *wanted && symbols[i].st_shndx != SHN_UNDEF)
            return at(library->base + symbols[i].st_value);
        if (chains[i - first_symbol] & 1) /* This bit ends a chain. */
            break;
    }
    return NULL;
}

void *symbols_next(const char *name) {
    const struct link_map *each = _r_debug.r_map;
    while (each && each->l_ld != _DYNAMIC)
        each = each->l_next;
    void *address = NULL;
    while (!address && each && (each = each->l_next))
        address = definition_in(&(Library){each->l_addr, each->l_ld}, name);
    return address;
}

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *loaded, ElfW(Word) type) {
    for (size_t i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == type)
            return &loaded->dlpi_phdr[i];
    return NULL;
}

/* The dynamic linker has made the whole pages of the RELRO segment read-only. */
static void clear_slot(const struct dl_phdr_info *loaded, uintptr_t slot) {
    const ElfW(Phdr) *sealed = segment_of(loaded, PT_GNU_RELRO);
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = slot / page_bytes * page_bytes;
    uintptr_t start = sealed ? loaded->dlpi_addr + sealed->p_vaddr : 0;
    bool is_sealed = sealed && slot >= start && page + page_bytes <= start + sealed->p_memsz;
    if (is_sealed && mprotect(at(page), page_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    *(void **)at(slot) = NULL;
    if (is_sealed)
        mprotect(at(page), page_bytes, PROT_READ);
}

typedef bool Picker(const char *name, const void *address);

static int unbind_in(struct dl_phdr_info *loaded, size_t size, void *picker) {
    (void)size;
    const ElfW(Phdr) *dynamic = segment_of(loaded, PT_DYNAMIC);
    Library library = {loaded->dlpi_addr,
                       dynamic ? at(loaded->dlpi_addr + dynamic->p_vaddr) : NULL};
    const ElfW(Rela) *relocations = dynamic_table(&library, DT_RELA);
    const ElfW(Sym) *symbols = dynamic_table(&library, DT_SYMTAB);
    const char *names = dynamic_table(&library, DT_STRTAB);
    size_t count = dynamic_value(&library, DT_RELASZ) / sizeof *relocations;
    /* The first DT_RELACOUNT of them, which are most, refer to no symbol. */
    for (size_t i = dynamic_value(&library, DT_RELACOUNT); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM((uint64_t)relocations[i].r_info)];
        uintptr_t slot = library.base + relocations[i].r_offset;
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            (*(Picker **)picker)(names + symbol->st_name, *(void **)at(slot)))
            clear_slot(loaded, slot);
    }
    return 0;
}

void symbols_unbind_weak(Picker *is_unwanted) {
    dl_iterate_phdr(unbind_in, &is_unwanted);
}
