#include "simulate/accesses.hpp"
#include "simulate/channel.hpp"

#include <algorithm>
#include <oclgrind/Context.h>
#include <oclgrind/Kernel.h>
#include <oclgrind/Memory.h>
#include <oclgrind/WorkGroup.h>
#include <string_view>

using namespace oclgrind;

static const size_t PAGE_BYTES = 128 << 10;
static const char *const SPACES[] = {"private", "global", "constant", "local"};

size_t Accesses::add_argument(size_t index, size_t bytes) {
    // The system backs only the pages that are touched.
    char *contents = static_cast<char *>(calloc(bytes + 1, 1));
    if (!contents)
        fail("there is no memory for a copy of its arrays");
    Memory *memory = m_context->getGlobalMemory();
    size_t address = memory->createHostBuffer(bytes, contents, CL_MEM_USE_HOST_PTR);
    arguments[memory->extractBuffer(address)] = {index, bytes, contents,
                                                 std::vector<bool>(bytes / PAGE_BYTES + 1)};
    return address;
}

void Accesses::fetch(size_t buffer, size_t offset, size_t bytes) {
    auto found = arguments.find(buffer);
    if (found == arguments.end())
        return;
    Argument &argument = found->second;
    for (size_t page = offset / PAGE_BYTES; page * PAGE_BYTES < offset + bytes; page++) {
        if (argument.has_page[page])
            continue;
        size_t start = page * PAGE_BYTES, length = std::min(PAGE_BYTES, argument.bytes - start);
        Event("page")
            .number("argument", double(argument.index + 1))
            .number("offset", double(start))
            .number("bytes", double(length));
        receive_word().copy(argument.contents + start, length);
        argument.has_page[page] = true;
    }
}

void Accesses::name_arrays(const Kernel *kernel, const WorkGroup &group) {
    for (auto each = kernel->values_begin(); each != kernel->values_end(); ++each) {
        llvm::Type *type = LLVMTypeOf(each->first);
        if (LLVMGetTypeKind(type) != POINTER_TYPE)
            continue;
        unsigned space = LLVMGetPointerAddressSpace(type);
        std::string symbol = name_of(each->first); // "kernel.array", if a kernel declares it
        Name name = {symbol.substr(symbol.find('.') + 1), SPACES[space]};
        if (space == AddrSpaceLocal) {
            size_t address = group.getLocalMemoryAddress(each->first);
            names[{space, group.getLocalMemory()->extractBuffer(address)}] = name;
        } else if (space != AddrSpacePrivate) {
            size_t buffer = m_context->getGlobalMemory()->extractBuffer(each->second.getPointer());
            names[{AddrSpaceGlobal, buffer}] = name;
        }
    }
}

Accesses::Request *Accesses::note(const Memory *memory, const char *kind, size_t address,
                                  size_t bytes) {
    unsigned space = memory->getAddressSpace();
    if (space == AddrSpacePrivate && !wants_private)
        return nullptr;
    // A negative index borrows from the bits that number the buffer.
    size_t span = memory->extractOffset(SIZE_MAX) + 1, buffer = (address + span / 2) / span;
    bool is_inside = memory->isAddressValid(address, bytes);
    if (space == AddrSpaceGlobal && is_inside)
        fetch(buffer, address % span, bytes);
    if (item < 0) // the work-group's own asynchronous copy
        return nullptr;
    Array array = {space, space == AddrSpacePrivate ? 0 : buffer};
    auto request = std::find_if(requests.begin(), requests.end(), [&](const Request &each) {
        return each.array == array && each.kind == kind && each.bytes == bytes;
    });
    if (request == requests.end())
        request = requests.insert(request, {array, kind, bytes, false, false, {}, {}, {}});
    request->is_outside |= !is_inside;
    request->items.push_back(item);
    request->offsets.push_back(int64_t(address - buffer * span));
    return &*request;
}

void Accesses::memoryLoad(const Memory *memory, const WorkItem *, size_t address, size_t bytes) {
    note(memory, "load", address, bytes);
}

void Accesses::memoryStore(const Memory *memory, const WorkItem *, size_t address, size_t bytes,
                           const uint8_t *data) {
    if (Request *request = note(memory, "store", address, bytes)) {
        std::string_view value(reinterpret_cast<const char *>(data), bytes);
        request->values.push_back(uint32_t(std::hash<std::string_view>()(value)));
    }
}

void Accesses::memoryAtomicLoad(const Memory *memory, const WorkItem *, AtomicOp operation,
                                size_t address, size_t bytes) {
    if (Request *request = note(memory, "atomic", address, bytes))
        request->accumulates = operation == AtomicAdd || operation == AtomicSub ||
                               operation == AtomicInc || operation == AtomicDec;
}

// A site is one instruction's accesses of one kind to one array. It is described once.
size_t Accesses::site_of(const Instruction &instruction, const Request &request) {
    auto [site, is_new] =
        sites.try_emplace({&instruction, request.array, request.kind}, sites.size() + 1);
    if (is_new) {
        Name name = {instruction.private_array, SPACES[request.array.first]};
        if (names.count(request.array))
            name = names[request.array];
        else if (instruction.indexes_argument) // a GPU keeps a kernel's arguments there
            name.space = SPACES[AddrSpaceConstant];
        Event("site")
            .text("file", instruction.file)
            .number("line", instruction.line)
            .text("array", name.array)
            .text("space", name.space)
            .text("access", request.kind)
            .number("alignment", instruction.alignment)
            .flag("accumulates", request.accumulates);
    }
    return site->second;
}

size_t Accesses::send(const Instruction &instruction) {
    size_t sent = 0;
    for (const Request &request : requests) {
        bool is_in_registers =
            request.array.first == AddrSpacePrivate && instruction.private_array.empty();
        if (is_in_registers || instruction.is_image)
            continue;
        size_t site = site_of(instruction, request);
        Event("request")
            .number("site", double(site))
            .number("bytes", double(request.bytes))
            .flag("is_outside", request.is_outside)
            .list("items", request.items)
            .list("offsets", request.offsets)
            .list("values", request.values);
        sent++;
    }
    requests.clear();
    return sent;
}
