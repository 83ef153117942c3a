// The plugin: it hands each warp's accesses to hmem, and fetches the arrays' contents as they are
// first touched, so that the work does not grow with their size.
#pragma once

#include "simulate/code.hpp"

#include <oclgrind/Plugin.h>

class Accesses : public oclgrind::Plugin {
  public:
    using Plugin::Plugin;

    // A buffer that holds the kernel's argument `index`. Returns its address.
    size_t add_argument(size_t index, size_t bytes);
    // Learns the names of the arrays, as a work-group sees them.
    void name_arrays(const oclgrind::Kernel *kernel, const oclgrind::WorkGroup &group);
    // Sends what a warp's lanes touched in one instruction, and returns in how many requests.
    size_t send(const Instruction &instruction);

    int64_t item = -1; // the work-item that runs now, by its place in its group
    bool wants_private = false;

  private:
    using Memory = oclgrind::Memory;
    using WorkItem = oclgrind::WorkItem;
    using Array = std::pair<unsigned, size_t>; // its address space and its number there

    struct Argument {
        size_t index, bytes;
        char *contents;
        std::vector<bool> has_page;
    };
    struct Name {
        std::string array, space;
    };
    struct Request {
        Array array;
        const char *kind;
        size_t bytes;
        bool is_outside, accumulates;
        std::vector<int64_t> items, offsets, values;
    };

    void memoryLoad(const Memory *memory, const WorkItem *, size_t address, size_t bytes) override;
    void memoryStore(const Memory *memory, const WorkItem *, size_t address, size_t bytes,
                     const uint8_t *data) override;
    void memoryAtomicLoad(const Memory *memory, const WorkItem *, oclgrind::AtomicOp operation,
                          size_t address, size_t bytes) override;
    using Plugin::memoryLoad;
    using Plugin::memoryStore;

    Request *note(const Memory *memory, const char *kind, size_t address, size_t bytes);
    void fetch(size_t buffer, size_t offset, size_t bytes);
    size_t site_of(const Instruction &instruction, const Request &request);

    std::map<size_t, Argument> arguments; // by buffer
    std::map<Array, Name> names;
    std::map<std::tuple<const Instruction *, Array, const char *>, size_t> sites;
    std::vector<Request> requests;
};
