# What capture costs, whether replays agree with the profile, and what `apply` gains for CLBlast.
# BENCH_FLAGS picks among the parts: replay, overhead, memory and gain.
CAPTURE_CLBLAST := $(if $(call has_header,clblast_c.h),$(PEERS)/capture_clblast)
BENCHES += capture

$(PEERS)/capture_clblast: CAPTURE_LIBS = -lclblast
$(PEERS)/capture_%: tests/peers/capture_%.c tests/capture/harness.h
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) $< $(CAPTURE_LIBS) -lOpenCL -o $@

bench-capture: all $(BUILD)/tests/capture_app $(PEERS)/capture_plain $(CAPTURE_CLBLAST)
	$(BUILD)/hmem tests/peers/capture.lua -- $(BENCH_FLAGS)
