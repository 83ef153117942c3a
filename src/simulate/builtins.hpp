#pragma once

// Teaches Oclgrind the functions that LLVM's optimiser calls and that it lacks, and takes barriers
// out of its hands.
void add_builtins();
