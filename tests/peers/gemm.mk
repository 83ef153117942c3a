CUDA_INCLUDE = -isystem $(CUDA_HOME)/include
OPENBLAS_INCLUDE = $(shell pkg-config --silence-errors --cflags openblas)

gemm_openblas_FLAGS = $(OPENBLAS_INCLUDE) $(shell pkg-config --libs openblas)
gemm_clblast_FLAGS = -lclblast -lOpenCL
gemm_cublas_FLAGS = $(CUDA_INCLUDE) -L$(CUDA_HOME)/lib64 -Wl,-rpath,$(CUDA_HOME)/lib64 -lcublas -lcudart

GEMM_PEERS := $(if $(shell pkg-config --exists openblas && echo yes),$(PEERS)/gemm_openblas.so) \
              $(if $(call has_header,clblast_c.h),$(PEERS)/gemm_clblast.so) \
              $(if $(call has_header,cublas_v2.h,$(CUDA_INCLUDE)),$(PEERS)/gemm_cublas.so)
BENCHES += clblast gemm gemm-drawn gemm-cold gemm-call gemm-error

$(PEERS)/gemm_%.so: tests/peers/gemm_%.c tests/peers/gemm_peer.c tests/peers/gemm_peer.h
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared -DPEER=gemm_$* $(filter %.c,$^) $(gemm_$*_FLAGS) -o $@

# OpenBLAS takes a CPU that it does not know for a very old one, so name the widest kernels. Its
# idle threads would spin for 2^26 cycles, through hmem's turn; 2^20 still spans a batch of calls.
OPENBLAS_CORE = $(shell grep -qw avx512vl /proc/cpuinfo && echo SkylakeX || \
                        { grep -qw avx2 /proc/cpuinfo && echo Haswell; })
GEMM_BENCH = $(OPENBLAS_CORE:%=OPENBLAS_CORETYPE=%) OPENBLAS_THREAD_TIMEOUT=20 $(BENCH_HMEM) tests/peers/gemm.lua

bench-gemm: all $(GEMM_PEERS)
	$(GEMM_BENCH) --json $(PEERS)/gemm.json $(BENCH_FLAGS)

ERROR_SIZES ?= 256,1024
ERROR_INPUTS ?= all
bench-gemm-error: all $(GEMM_PEERS)
	$(GEMM_BENCH) --json $(PEERS)/gemm-error.json --samples 1 --warmup 0 \
	    -a n=$(ERROR_SIZES) -a input=$(ERROR_INPUTS) --set thorough=yes $(BENCH_FLAGS)

# GEMM_ROWS is a Lua pattern: make bench BENCH=gemm-cold GEMM_ROWS=double
bench-gemm-cold: all $(filter %cublas.so,$(GEMM_PEERS))
	$(BENCH_HMEM) tests/peers/gemm_cold.lua -- '$(GEMM_ROWS)'

$(PEERS)/gemm_call: tests/peers/gemm_call.c $(BUILD)/libhmem.a
	@mkdir -p $(@D)
	$(LINK_TEST)

bench-gemm-call: $(PEERS)/gemm_call
	$<

$(PEERS)/gemm_drawn: tests/peers/gemm_drawn.c $(BUILD)/libhmem.a
	@mkdir -p $(@D)
	$(LINK_TEST) $(gemm_cublas_FLAGS)

# An empty CUDA_CACHE_PATH makes the first calls those of a new machine.
SEED ?= 1
bench-gemm-drawn: $(if $(filter %cublas.so,$(GEMM_PEERS)),$(PEERS)/gemm_drawn)
	$(if $<,rm -rf $(PEERS)/cache; CUDA_CACHE_PATH=$(abspath $(PEERS))/cache $< $(SEED) $(BENCH_FLAGS),\
	        echo 'gemm-drawn is skipped: it needs cuBLAS')

$(PEERS)/clblast_client: tests/peers/clblast_client.c
	@mkdir -p $(@D)
	$(COMPILE) $< -lclblast -lOpenCL -o $@

CLBLAST_SIZES ?= 16 64 256 1024 4096
bench-clblast: all $(if $(filter %clblast.so,$(GEMM_PEERS)),$(PEERS)/clblast_client)
	$(if $(word 2,$^),for preload in '' $(abspath $(BUILD))/libhmem_clblast.so; do \
	    echo "LD_PRELOAD=$$preload"; LD_PRELOAD=$$preload $(word 2,$^) $(CLBLAST_SIZES) || exit; done,\
	    echo 'clblast is skipped: it needs CLBlast')
