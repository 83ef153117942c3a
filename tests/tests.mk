# The programs that specs run, and the fuzzer.

TEST_PROGRAMS = $(addprefix $(BUILD)/tests/,layer.so profile.so nvml.so starved api threads blas)
LINK_TEST = $(COMPILE) $(LDFLAGS) $(filter-out %.h,$^) $(LUA_LIBS) $(LIBS) -o $@

.PHONY: test-programs
test test-programs: all $(TEST_PROGRAMS)
$(TEST_PROGRAMS): | $(BUILD)/tests
$(BUILD)/tests:
	mkdir -p $@

$(BUILD)/tests/layer.so: tests/faults/layer.c tests/faults/calls.h
	$(COMPILE) $(LDFLAGS) -fPIC -shared $< -o $@

$(BUILD)/tests/nvml.so: tests/faults/nvml.c
	$(COMPILE) $(LDFLAGS) -fPIC -shared $< -o $@

$(BUILD)/tests/profile.so: tests/vendors/profile.c
	$(COMPILE) $(LDFLAGS) -fPIC -shared $< -o $@

$(BUILD)/tests/starved: tests/faults/starved.c $(BUILD)/libhmem.a
	$(LINK_TEST) -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free

$(BUILD)/tests/blas: tests/gemm/blas.c tests/embed/expect.h $(BUILD)/libhmem.a
	$(LINK_TEST)

$(BUILD)/tests/%: tests/embed/%.c tests/embed/expect.h $(BUILD)/libhmem.a
	$(LINK_TEST)

$(BUILD)/tests/fuzzer: tests/fuzz/target.c $(BUILD)/libhmem.a | $(BUILD)/tests
	clang -O2 -fsanitize=fuzzer -Isrc $(LUA_CFLAGS) $^ $(LUA_LIBS) $(LIBS) -o $@

# make fuzz-npy, make fuzz-axis. An input that fails is saved as build/tests/crash-*.
FUZZ_SECONDS = 600
fuzz-%: $(BUILD)/tests/fuzzer
	mkdir -p $(BUILD)/tests/corpus-$*
	$(LUA_ENV) FUZZ_SCRIPT=tests/fuzz/$*.lua $< -dict=tests/fuzz/$*.dict -timeout=5 \
	    -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/tests/ $(BUILD)/tests/corpus-$*
