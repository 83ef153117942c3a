#include "simulate/builtins.hpp"
#include "simulate/llvm.hpp"

#include <algorithm>
#include <oclgrind/WorkItem.h>

using namespace oclgrind;

namespace {

// One lane of an integer function's operands.
struct Operands {
    const TypedValue *values;
    unsigned lane, bits;

    uint64_t operator[](int i) const {
        return values[i].getUInt(lane);
    }
    int64_t with_sign(int i) const {
        return values[i].getSInt(lane);
    }
    uint64_t largest() const {
        return UINT64_MAX >> (64 - bits);
    }
    // The first two side by side, from the bit `start` on.
    uint64_t joined(uint64_t start) const {
        if (start == 0 || start == bits)
            return (*this)[start == 0];
        return (*this)[0] << (bits - start) | (*this)[1] >> start;
    }
};

using Operation = uint64_t (*)(Operands);

void apply(WorkItem *item, const llvm::CallInst *call, const std::string &, const std::string &,
           TypedValue &result, void *operation) {
    TypedValue values[3] = {};
    for (int i = 0; i < LLVMGetNumOperands(call) - 1; i++)
        values[i] =
            item->getOperand(static_cast<const llvm::Value *>(LLVMGetOperand(call, unsigned(i))));
    for (unsigned lane = 0; lane < result.num; lane++)
        result.setUInt(reinterpret_cast<Operation>(operation)({values, lane, 8 * result.size}),
                       lane);
}

void ignore(WorkItem *, const llvm::CallInst *, const std::string &, const std::string &,
            TypedValue &, void *) {}

void add(const char *prefix, Operation operation) {
    workItemPrefixBuiltins.push_back({prefix, {apply, reinterpret_cast<void *>(operation)}});
}

} // namespace

void add_builtins() {
    add("llvm.abs.", [](Operands x) { return x.with_sign(0) < 0 ? -x[0] : x[0]; });
    add("llvm.fshl.", [](Operands x) { return x.joined(x.bits - x[2] % x.bits); });
    add("llvm.fshr.", [](Operands x) { return x.joined(x[2] % x.bits); });
    add("llvm.usub.sat.", [](Operands x) { return x[0] - std::min(x[0], x[1]); });
    add("llvm.uadd.sat.", [](Operands x) { return x[0] + std::min(x[1], x.largest() - x[0]); });
    add("llvm.ctpop.", [](Operands x) { return uint64_t(__builtin_popcountll(x[0])); });
    for (const char *name :
         {"barrier", "llvm.assume", "llvm.experimental.noalias.scope.decl", "printf"})
        workItemBuiltins[name] = {ignore, nullptr};
}
