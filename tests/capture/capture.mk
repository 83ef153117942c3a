# The applications that the specs of capture and apply run.

test test-programs: $(BUILD)/tests/capture_app $(BUILD)/tests/capture_opener

$(BUILD)/tests/capture_app: $(addprefix tests/capture/,app.c arguments.c harness.h scenes.h) | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $(filter %.c,$^) -lOpenCL -pthread -o $@

$(BUILD)/tests/capture_opener: tests/capture/opener.c | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -ldl -o $@
