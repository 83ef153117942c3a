# The CUDA graph needs nvcc and an NVIDIA GPU; the plain C loops run anywhere.
STEPS_NVCC := $(and $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),$(wildcard $(CUDA_HOME)/bin/nvcc))
STEPS_CUDA = $(if $(STEPS_NVCC),$(PEERS)/steps_cuda.so)
STEPS_GLUE = tests/peers/steps_peer.c tests/peers/steps_peer.h
STEPS_BENCH = $(BENCH_HMEM) tests/peers/steps.lua --json $(PEERS)/$(@:bench-%=%).json
STEPS_CUBES = steps-32 steps-64 steps-128 steps-512
BENCHES += steps-graph $(STEPS_CUBES) steps-cpu-16 steps-cpu-256 steps-start steps-loop steps-launch

$(PEERS)/steps_opencl.so: tests/peers/steps_opencl.c $(STEPS_GLUE)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared -DOPENER=luaopen_steps_opencl $(filter %.c,$^) -lOpenCL -o $@

$(PEERS)/steps_cuda.so: tests/peers/steps_cuda.cu $(STEPS_GLUE)
	@mkdir -p $(@D)
	$(STEPS_NVCC) -O3 -arch=native -Xcompiler -fPIC -shared $(LUA_CFLAGS) \
	    -DOPENER=luaopen_steps_cuda $(filter-out %.h,$^) -o $@

STEPS_MODELS ?= stencil,heat
STEPS_GRAPH = -a model=$(STEPS_MODELS) -a by=cuda_graph,folded --baseline by=cuda_graph
bench-steps-graph: STEPS_GRID = -a steps=1e6
bench-steps-32: STEPS_GRID = -a axes=3 -a grid=32 -a steps=5e4
bench-steps-64: STEPS_GRID = -a axes=3 -a grid=64 -a steps=5e4
bench-steps-128: STEPS_GRID = -a axes=3 -a grid=128 -a steps=1e4
bench-steps-512: STEPS_GRID = -a axes=3 -a grid=512 -a steps=400
bench-steps-graph $(addprefix bench-,$(STEPS_CUBES)): all $(PEERS)/steps_opencl.so $(STEPS_CUDA)
	$(if $(STEPS_CUDA),$(STEPS_BENCH) $(STEPS_GRAPH) $(STEPS_GRID) \
	    $(or $(BENCH_FLAGS),--samples 5 --warmup 0),\
	    @echo '$@ skipped: it needs nvcc and an NVIDIA GPU')

bench-steps-cpu-16: STEPS_GRID = -a grid=16x16x16 -a steps=20000
bench-steps-cpu-256: STEPS_GRID = -a grid=256x256x256 -a steps=48
bench-steps-cpu-16 bench-steps-cpu-256: all
	$(BENCH_HMEM) million_steps -d cpu -a model=stencil -a strategy=in_order,folded -a fold=auto \
	    $(STEPS_GRID) --json $(PEERS)/$(@:bench-%=%).json $(or $(BENCH_FLAGS),--samples 7 --warmup 0)

bench-steps-start: all
	for process in first second; do $(BENCH_HMEM) tests/peers/steps_start.lua $(BENCH_FLAGS) || exit; done

bench-steps-loop: all $(PEERS)/steps_opencl.so $(STEPS_CUDA)
	$(STEPS_BENCH) -a steps=20000 $(or $(BENCH_FLAGS),--samples 45 --warmup 0)

bench-steps-launch: all $(PEERS)/steps_opencl.so $(STEPS_CUDA)
	$(STEPS_BENCH) -a grid=4 -a by=c_launch,c_no_event,c_kept_event,lua_launch \
	    --baseline by=c_launch $(BENCH_FLAGS)
