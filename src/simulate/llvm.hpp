// The part of LLVM's stable C interface that the simulator uses. Oclgrind brings the library.
#pragma once

#include <cstddef>

namespace llvm {
class Type;
class Value;
} // namespace llvm

// An instruction, a block or a function. The C interface gives them all by their own address.
using Value = const void *;

extern "C" {
void LLVMParseCommandLineOptions(int count, const char *const *options, const char *overview);
const char *LLVMGetValueName2(Value value, size_t *length);
llvm::Type *LLVMTypeOf(Value value);
unsigned LLVMGetPointerAddressSpace(llvm::Type *type);
int LLVMGetTypeKind(llvm::Type *type);
llvm::Type *LLVMGetElementType(llvm::Type *type);
unsigned LLVMGetVectorSize(llvm::Type *type);
int LLVMGetInstructionOpcode(Value instruction);
int LLVMGetNumOperands(Value instruction);
Value LLVMGetOperand(Value instruction, unsigned index);
unsigned LLVMGetAlignment(Value instruction);
Value LLVMGetCalledValue(Value call);
int LLVMIsConstant(Value value);
int LLVMIsDeclaration(Value function);
Value LLVMIsAArgument(Value value);
Value LLVMIsAFunction(Value value);
Value LLVMIsATerminatorInst(Value value);
unsigned LLVMGetDebugLocLine(Value instruction);
const char *LLVMGetDebugLocFilename(Value instruction, unsigned *length);
Value LLVMGetPreviousInstruction(Value instruction);
Value LLVMGetNextInstruction(Value instruction);
Value LLVMGetBasicBlockParent(Value block);
Value LLVMGetEntryBasicBlock(Value function);
Value LLVMGetBasicBlockTerminator(Value block);
unsigned LLVMGetNumSuccessors(Value terminator);
Value LLVMGetSuccessor(Value terminator, unsigned index);
}

enum Opcode {
    FADD = 9,
    FSUB = 11,
    FMUL = 13,
    FDIV = 16,
    ALLOCA = 26,
    LOAD = 27,
    STORE = 28,
    ELEMENT_POINTER = 29,
    BITCAST = 41,
    PHI = 44,
    CALL = 45,
};

enum TypeKind { HALF_TYPE = 1, DOUBLE_TYPE = 3, POINTER_TYPE = 12, VECTOR_TYPE = 13 };
