/* Oclgrind's Kernel.h needs only the name of this class. Declaring it here saves installing LLVM's
 * headers, which take 270 MB and must match Oclgrind's version. */
#pragma once

namespace llvm {
class StringRef;
}
