# The bulk functions of the Lua API, and normal random numbers from NumPy beside them.
# With OTHER=path/to/hmem, that build is timed too.
BENCHES += bulk

NUMPY_PYTHON ?= /usr/bin/python3
bench-bulk: all
	for hmem in $(BUILD)/hmem $(OTHER); do $$hmem $(BENCH_FLAGS) tests/peers/bulk.lua || exit; done
	@echo "NumPy's 2^24 normal doubles:"
	-$(NUMPY_PYTHON) -m timeit -n 1 -r 3 -s 'import numpy; generator = numpy.random.default_rng(1)' \
	    'generator.standard_normal(1 << 24)'
