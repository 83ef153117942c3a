# What `apply` and an export add to a start and to a launch.
BENCHES += apply

$(PEERS)/apply_launches: tests/peers/apply_launches.c tests/capture/harness.h
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) $< -lOpenCL -o $@

bench-apply: all $(PEERS)/apply_launches
	$(BUILD)/hmem tests/peers/apply.lua
