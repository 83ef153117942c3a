# How often hmem's verdicts are right.
BENCHES += verdicts

COMPARISONS ?= 100
bench-verdicts: all
	$(BUILD)/hmem $(BENCH_FLAGS) tests/peers/verdicts.lua -- $(COMPARISONS)
