# The applications that the specs of capture and apply run.

test test-programs: $(addprefix $(BUILD)/tests/capture_,app unusual opener forwarder.so)

$(BUILD)/tests/capture_app: $(addprefix tests/capture/,app.c arguments.c harness.h scenes.h) | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $(filter %.c,$^) -lOpenCL -pthread -o $@

$(BUILD)/tests/capture_unusual: tests/capture/unusual.c tests/capture/harness.h | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -lOpenCL -pthread -o $@

$(BUILD)/tests/capture_forwarder.so: tests/capture/forwarder.c | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) -fPIC -shared $< -ldl -o $@

$(BUILD)/tests/capture_opener: tests/capture/opener.c | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -ldl -o $@
