# The applications that the specs and the benchmark of optimize run.

test test-programs: $(BUILD)/tests/transfers $(BUILD)/tests/ripple

$(BUILD)/tests/transfers: tests/optimize/transfers.c tests/capture/harness.h | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -lOpenCL -o $@

$(BUILD)/tests/ripple: examples/optimize/ripple.c | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -lOpenCL -o $@
