#include "simulate/code.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <unordered_map>
#include <vector>

namespace oclgrind {
unsigned getTypeSize(const llvm::Type *type);
}

std::string name_of(Value value) {
    size_t length = 0;
    const char *name = LLVMGetValueName2(value, &length);
    return {name, length};
}

static bool starts_with(const std::string &text, const char *start) {
    return text.rfind(start, 0) == 0;
}

// "_Z6vload4mPU3AS1Kf" is vload4.
static std::string unmangled(const std::string &name) {
    if (!starts_with(name, "_Z"))
        return name;
    char *start = nullptr;
    size_t length = strtoul(name.c_str() + 2, &start, 10);
    return {start, length};
}

static llvm::Type *scalar_of(llvm::Type *type) {
    return LLVMGetTypeKind(type) == VECTOR_TYPE ? LLVMGetElementType(type) : type;
}

// How many reals a value holds.
static unsigned reals_in(Value value) {
    llvm::Type *type = LLVMTypeOf(value);
    int kind = LLVMGetTypeKind(scalar_of(type));
    if (kind < HALF_TYPE || kind > DOUBLE_TYPE)
        return 0;
    return LLVMGetTypeKind(type) == VECTOR_TYPE ? LLVMGetVectorSize(type) : 1;
}

// An array that only constants index can live in registers.
static void find_private_array(Value pointer, Instruction &known) {
    bool is_indexed = false;
    int opcode = LLVMGetInstructionOpcode(pointer);
    while (opcode == ELEMENT_POINTER || opcode == BITCAST) {
        for (int i = 1; i < LLVMGetNumOperands(pointer); i++)
            is_indexed |= !LLVMIsConstant(LLVMGetOperand(pointer, unsigned(i)));
        pointer = LLVMGetOperand(pointer, 0);
        opcode = LLVMGetInstructionOpcode(pointer);
    }
    known.indexes_argument = LLVMIsAArgument(pointer);
    if (is_indexed && (opcode == ALLOCA || known.indexes_argument)) {
        std::string name = name_of(pointer); // "array.i", if its function was inlined
        known.private_array = name.substr(0, name.find('.'));
    }
}

static void describe_call(Value call, Instruction &known) {
    Value callee = LLVMGetCalledValue(call);
    if (!LLVMIsAFunction(callee) || !LLVMIsDeclaration(callee)) {
        known.ends_run = true;
        return;
    }
    std::string name = unmangled(name_of(callee));
    known.is_barrier = name == "barrier" || name == "wait_group_events";
    known.ends_run = known.is_barrier;
    known.is_image = starts_with(name, "read_image") || starts_with(name, "write_image");
    known.is_free = starts_with(name, "llvm.lifetime") || starts_with(name, "llvm.experimental");
    if (starts_with(name, "vload") || starts_with(name, "vstore")) {
        // These promise only the alignment of one element.
        Value pointer = LLVMGetOperand(call, unsigned(LLVMGetNumOperands(call) - 2));
        known.alignment = oclgrind::getTypeSize(LLVMGetElementType(LLVMTypeOf(pointer)));
    } else if (starts_with(name, "llvm.mem")) {
        known.alignment = sizeof(int);
    } else if (name == "fma" || name == "mad" || starts_with(name, "llvm.fmuladd")) {
        known.flops = 2 * reals_in(call);
    } else if (name == "dot") {
        known.flops = 2 * reals_in(LLVMGetOperand(call, 0)) - 1;
    } else if (!known.is_image && !starts_with(name, "convert_")) {
        known.flops = reals_in(call);
    }
}

// An instruction that the optimiser merged from several has no line, so it takes a neighbour's.
static void locate(Value instruction, Instruction &known) {
    for (auto step : {LLVMGetPreviousInstruction, LLVMGetNextInstruction})
        for (Value near = instruction; near && !known.line; near = step(near)) {
            unsigned length = 0;
            known.line = LLVMGetDebugLocLine(near);
            const char *file = LLVMGetDebugLocFilename(near, &length);
            if (known.line)
                known.file.assign(file, length);
        }
}

static Instruction describe(Value instruction) {
    Instruction known;
    int opcode = LLVMGetInstructionOpcode(instruction);
    locate(instruction, known);
    known.ends_run = LLVMIsATerminatorInst(instruction);
    known.is_free = opcode == PHI || opcode == BITCAST || opcode == ALLOCA;
    if (opcode == LOAD || opcode == STORE) {
        known.alignment = LLVMGetAlignment(instruction);
        find_private_array(LLVMGetOperand(instruction, opcode == STORE), known);
    } else if (opcode == FADD || opcode == FSUB || opcode == FMUL || opcode == FDIV) {
        known.flops = reals_in(instruction);
    } else if (opcode == CALL) {
        describe_call(instruction, known);
    }
    known.is_vector = reals_in(instruction) > 1;
    return known;
}

Instruction &instruction_of(Value instruction) {
    static std::unordered_map<Value, Instruction> all;
    auto found = all.find(instruction);
    if (found == all.end())
        found = all.emplace(instruction, describe(instruction)).first;
    return found->second;
}

namespace {

struct Block {
    std::vector<Value> successors, predecessors;
    std::vector<Value> latches; // the blocks that jump back to it
    std::set<Value> loop;       // the blocks of the loop that it heads
    bool is_open = false, is_ranked = false;
    int rank = 0, loop_end = 0;
};

std::unordered_map<Value, Block> blocks;

void find_edges(Value block) {
    Block &from = blocks[block];
    Value terminator = LLVMGetBasicBlockTerminator(block);
    from.is_open = true;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++) {
        Value next = LLVMGetSuccessor(terminator, i);
        if (!blocks.count(next))
            find_edges(next);
        else if (blocks[next].is_open)
            blocks[next].latches.push_back(block);
        from.successors.push_back(next);
        blocks[next].predecessors.push_back(block);
    }
    from.is_open = false;
}

// Ranks in reverse postorder, with a loop's exits after all of the loop.
void rank_from(Value block, int &next_rank) {
    Block &head = blocks[block];
    if (head.is_ranked)
        return;
    head.is_ranked = true;
    head.loop = {block};
    std::vector<Value> members = head.latches;
    for (size_t i = 0; i < members.size(); i++)
        if (head.loop.insert(members[i]).second)
            for (Value before : blocks[members[i]].predecessors)
                members.push_back(before);
    for (Value member : members)
        for (Value next : blocks[member].successors)
            if (!head.loop.count(next))
                rank_from(next, next_rank);
    head.loop_end = next_rank;
    for (Value next : head.successors)
        rank_from(next, next_rank);
    head.rank = next_rank--;
}

} // namespace

std::pair<int, int> rank_of(Value block, Value previous) {
    if (!blocks.count(block)) {
        Value entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block));
        int next_rank = 0;
        find_edges(entry);
        rank_from(entry, next_rank);
    }
    const Block &at = blocks[block];
    // Lanes that have finished a turn of a loop wait for the others to finish it too.
    if (std::count(at.latches.begin(), at.latches.end(), previous))
        return {at.loop_end, 1 - at.rank};
    return {at.rank, 0};
}
