# The application that the specs of apply run.

test test-programs: $(BUILD)/tests/apply_player

$(BUILD)/tests/apply_player: tests/apply/player.c tests/capture/harness.h | $(BUILD)/tests
	$(COMPILE) $(LDFLAGS) $< -lOpenCL -o $@
