# The program that runs a launch in Oclgrind. It is built where Oclgrind's headers and a C++ compiler
# are installed. Without it, `hmem explain` and the race check say what is missing.

SIMULATOR_OBJECTS = $(patsubst src/%.cpp,$(BUILD)/objects/%.o,$(wildcard src/simulate/*.cpp))
HAS_OCLGRIND := $(shell $(CXX) $(CPPFLAGS) -E -x c++ -include oclgrind/Plugin.h /dev/null >/dev/null 2>&1 && echo yes)

ifneq ($(HAS_OCLGRIND),)
SIMULATOR = $(BUILD)/lib/hmem/simulator
endif

all: $(SIMULATOR)

# It takes none of CFLAGS, as a sanitizer cannot follow Oclgrind. main.cpp reaches two private members.
$(BUILD)/objects/simulate/%.o: src/simulate/%.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -O1 $(filter-out -Wstrict-prototypes,$(WARNINGS)) -fno-rtti -fno-access-control \
	    -Isrc -Isrc/simulate/stub $(CPPFLAGS) -MMD -MP -c $< -o $@

# LLVM's functions come from whichever version Oclgrind was linked with.
$(BUILD)/lib/hmem/simulator: $(SIMULATOR_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $^ -Wl,--copy-dt-needed-entries -loclgrind -o $@

# The program that `hmem explain --counters` runs under NVIDIA's profiler. It needs nothing of CUDA's
# to be built.
CUDA_LAUNCH = $(BUILD)/lib/hmem/cuda-launch

all: $(CUDA_LAUNCH)

$(CUDA_LAUNCH): $(BUILD)/objects/counters/main.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -ldl -o $@
