# How long hmem's own commands take; docs/speed.md has the rows and the method.
#
#     make bench BENCH=commands OTHER=path/to/hmem BENCH_FLAGS='--runs 1 report tune-groups'
BENCHES += commands

bench-commands: all $(PEERS)/capture_sizes $(PEERS)/steps_opencl.so
	$(BENCH_HMEM) tests/peers/commands.lua -- $(if $(OTHER),--other $(OTHER)) $(BENCH_FLAGS)
