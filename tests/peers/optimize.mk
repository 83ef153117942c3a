# What `hmem optimize` gains on whole programs, and what staging gains on a transfer.
#
#     make bench BENCH=optimize BENCH_FLAGS="--time 20 './first 100' 'cd there && ./second'"
#
# Each flag that is no option is a shell command. With none, the bundled example is measured.
BENCHES += optimize

bench-optimize: all $(BUILD)/tests/ripple $(BUILD)/tests/transfers
	$(BUILD)/hmem tests/peers/optimize.lua -- --programs $(BUILD)/tests $(BENCH_FLAGS)
