// What the simulator needs to know of a kernel's compiled code.
#pragma once

#include "simulate/llvm.hpp"

#include <string>
#include <utility>

struct Instruction {
    std::string file;
    unsigned line = 0;
    unsigned flops = 0;
    bool is_vector = false;
    bool is_free = false; // hardware needs no instruction for it
    bool is_barrier = false;
    bool ends_run = false;         // the lanes of a warp may part or wait after it
    bool is_image = false;         // it reads or writes one
    unsigned alignment = 0;        // of its access, in bytes
    std::string private_array;     // the one that it indexes by a variable
    bool indexes_argument = false; // that array is part of an argument

    // Counted while the kernel runs.
    double issued = 0, done_flops = 0;
    double idle = 0; // instructions that lanes waited through because they parted here, in warps
};

Instruction &instruction_of(Value instruction);

std::string name_of(Value value);

// Where lanes stand in their function, having come from `previous`. A warp runs the lanes of the
// lowest rank first, so those that have parted meet again as early as they can.
std::pair<int, int> rank_of(Value block, Value previous);
