# The tuner: its guided search beside the exhaustive one.
BENCHES += tuner

TUNER_SIZE ?= 1152
CORES = $(shell nproc)
bench-tuner-builds: all
	seq $(CORES) | xargs -P 0 -n 1 \
	    $(BUILD)/hmem $(BENCH_FLAGS) tests/peers/tuner_builds.lua -- $(TUNER_SIZE) $(CORES)

bench-tuner: bench-tuner-builds
	$(BUILD)/hmem $(BENCH_FLAGS) tests/peers/tuner.lua -- $(BUILD)/hmem $(PEERS) $(TUNER_SIZE)
