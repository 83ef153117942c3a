# hmem's own judgement, measured: its verdicts, and how a sweep scales.
BENCHES += verdicts beside scaling

COMPARISONS ?= 100
bench-verdicts: all
	$(BUILD)/hmem $(BENCH_FLAGS) tests/peers/verdicts.lua -- $(COMPARISONS)

# The default gemm_sweep and triad, beside another build: make bench BENCH=beside OTHER=path/to/hmem
RUNS ?= 3
bench-beside: all
	$(if $(OTHER),for scenario in gemm_sweep triad; do \
	    $(BUILD)/hmem tests/peers/beside.lua -- $(BUILD)/hmem $(OTHER) $(PEERS)/beside $(RUNS) \
	        $$scenario $(BENCH_FLAGS) || exit 1; \
	done,@echo '$@ skipped: it needs OTHER, the path of another hmem')

bench-scaling: all
	$(if $(wildcard /usr/bin/time),$(BUILD)/hmem tests/peers/scaling.lua -- $(BUILD)/hmem $(PEERS),\
	    @echo '$@ skipped: it needs GNU time')
