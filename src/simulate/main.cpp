// Runs some work-groups of one launch in Oclgrind. It is a program of its own, as Oclgrind's LLVM
// cannot share a process with a driver's, and as it may crash on a kernel that it does not know.
#include "simulate/builtins.hpp"
#include "simulate/channel.hpp"
#include "simulate/warps.hpp"

#include <csignal>
#include <oclgrind/Context.h>
#include <oclgrind/Kernel.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Program.h>
#include <oclgrind/WorkItem.h>
#include <sys/prctl.h>

using namespace oclgrind;

// A GPU's compiler inlines and unrolls more than LLVM does by default. Merging the accesses of two
// branches would lose their lines.
static const char *const LLVM_OPTIONS[] = {
    "simulator",
    "-inline-threshold=100000",
    "-unroll-threshold=1200",
    "-simplifycfg-sink-common=false",
};

static Size3 receive_sizes() {
    return {receive_number(), receive_number(), receive_number()};
}

static Kernel *build(const Context &context) {
    std::string source = receive_word(), options = receive_word(), name = receive_word();
    auto *program = new Program(&context, source);
    if (!program->build(Program::BUILD, options.c_str()))
        fail(program->getBuildLog());
    // Oclgrind tells only its error stream why it cannot make a kernel.
    auto *complaints = new std::stringbuf;
    std::cerr.rdbuf(complaints);
    Kernel *kernel = program->createKernel(name);
    if (!kernel)
        fail(complaints->str());
    return kernel;
}

static Image *receive_image(size_t address) {
    auto *image = new Image{address, {}, {}};
    image->format = {cl_uint(receive_number()), cl_uint(receive_number())};
    image->desc.image_type = cl_uint(receive_number());
    image->desc.image_width = receive_number();
    image->desc.image_height = receive_number();
    image->desc.image_depth = receive_number();
    image->desc.image_array_size = receive_number();
    return image;
}

template <typename T> static std::string bytes_of(T value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

static void bind_arguments(Kernel &kernel, Accesses &accesses) {
    if (receive_number() != kernel.getNumArguments())
        fail("the kernel has other parameters there than on the device");
    for (unsigned i = 0; i < kernel.getNumArguments(); i++) {
        std::string kind = receive_word(), value;
        if (kind == "scratch") {
            kernel.setArgument(i, {unsigned(receive_number()), 1, nullptr});
            continue;
        }
        if (kind == "array")
            value = bytes_of(accesses.add_argument(i, receive_number()));
        else if (kind == "image")
            value = bytes_of(receive_image(accesses.add_argument(i, receive_number())));
        else
            value = receive_word();
        value.resize(std::max(value.size(), kernel.getArgumentSize(i)));
        kernel.setArgument(i,
                           {unsigned(value.size()), 1, reinterpret_cast<uint8_t *>(value.data())});
    }
}

// Whether a kernel has local memory, or reaches a barrier.
static bool cooperates(const Kernel &kernel) {
    const InterpreterCache *code = kernel.getProgram()->getInterpreterCache(kernel.getFunction());
    for (const auto &called : code->m_builtins)
        if (called.second.name == "barrier")
            return true;
    return kernel.getLocalMemorySize() > 0;
}

// Oclgrind reports accesses only from within its own run of a launch. So this takes over when that
// run begins its first work-group, and never returns to it.
class Driver : public Plugin {
  public:
    Driver(const Context *context, Accesses &plugin) : Plugin(context), accesses(plugin) {}

  private:
    Accesses &accesses;
    KernelInvocation *launch = nullptr;

    void kernelBegin(const KernelInvocation *begun) override {
        launch = const_cast<KernelInvocation *>(begun);
    }

    void workGroupBegin(const WorkGroup *) override {
        launch->switchWorkItem({0, 0, 0});
        try {
            run_groups();
        } catch (const FatalError &error) {
            fail(error.what());
        }
        send_counts();
        Event("end").number("local_bytes", double(launch->getKernel()->getLocalMemorySize()));
        finish();
    }

    void run_groups() {
        Pace pace = {receive_number(), receive_number(), receive_number() != 0};
        if (pace.seeks_races && !cooperates(*launch->getKernel()))
            return;
        accesses.wants_private = !pace.seeks_races;
        size_t budget = receive_number(), spent = 0;
        std::vector<size_t> chosen(receive_number());
        for (size_t &index : chosen)
            index = receive_number();
        for (size_t i = 0; i < chosen.size() && spent < budget; i++) {
            Size3 id(chosen[i], launch->getNumGroups()), sides = launch->getLocalSize();
            for (unsigned d = 0; d < 3; d++)
                sides[d] = std::min(sides[d], launch->getGlobalSize()[d] - id[d] * sides[d]);
            WorkGroup group(launch, id, sides);
            accesses.name_arrays(launch->getKernel(), group);
            spent += run_group(group, accesses, pace);
        }
    }

    bool isThreadSafe() const override {
        return false;
    }
};

int main() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!freopen("/dev/null", "w", stderr)) // the compiler counts its warnings there
        return 1;
    clearenv();                       // the user's settings for Oclgrind are not meant for this run
    setenv("OCLGRIND_QUICK", "1", 1); // or it would list every work-group
    LLVMParseCommandLineOptions(int(std::size(LLVM_OPTIONS)), LLVM_OPTIONS, "");
    add_builtins();

    Context context;
    Accesses accesses(&context);
    Driver driver(&context, accesses);
    context.m_plugins.clear(); // its own checks are slow, and nobody would read them
    context.registerPlugin(&accesses);
    context.registerPlugin(&driver);

    Kernel *kernel = build(context);
    bind_arguments(*kernel, accesses);
    auto dimensions = unsigned(receive_number());
    Size3 offset = receive_sizes(), global = receive_sizes(), group = receive_sizes();
    KernelInvocation::run(&context, kernel, dimensions, offset, global, group);
    fail("it could not start a work-group");
}
