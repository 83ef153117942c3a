# Given make, `make setup run` and `make setup test` are all that a fresh Debian 12 needs.

# The build uses every core and prints only its problems. V=1 shows each command.
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),--jobs=$(shell nproc)) $(if $(V),,--silent)

# Several goals are made one after another, each by a make of its own. So `make setup test` compiles
# nothing, and looks for no header, until the packages are there.
ifneq ($(word 2,$(MAKECMDGOALS)),)
.NOTPARALLEL:
.PHONY: $(MAKECMDGOALS)
$(MAKECMDGOALS):
	$(MAKE) --no-print-directory $@
else

BUILD ?= build
CFLAGS ?= -O3 -g
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes $(WERROR)
HMEM_CPPFLAGS := -Isrc -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=300 -DCL_USE_DEPRECATED_OPENCL_1_2_APIS
LUA_PACKAGE = lua5.4
LUA_CFLAGS = $(shell pkg-config --cflags $(LUA_PACKAGE))
LUA_LIBS = $(shell pkg-config --libs $(LUA_PACKAGE))
COMPILE = $(CC) -std=c11 $(WARNINGS) $(HMEM_CPPFLAGS) $(LUA_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS = -lOpenCL -lm -ldl -pthread
OBJCOPY ?= objcopy

VERSION := $(shell sed -n 's/.*HMEM_VERSION "\(.*\)"/\1/p' src/hmem.h)
SONAME = libhmem.so.0

PACKAGES = gcc libc6-dev pkg-config lua5.4 liblua5.4-dev lua-argparse lua-dkjson lua-busted \
           ocl-icd-opencl-dev pocl-opencl-icd g++ liboclgrind-dev

MODULE_FOLDERS = core bind gemm scenarios
MODULE_SOURCES = src/module.c $(wildcard $(MODULE_FOLDERS:%=src/%/*.c))
MODULE_OBJECTS = $(MODULE_SOURCES:src/%.c=$(BUILD)/objects/%.o)
LIBRARY_OBJECTS = $(MODULE_OBJECTS) $(BUILD)/objects/host.o

# Stock Lua finds the checkout's module this way; the tests use it.
LUA_ENV = LUA_PATH_5_4='$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$(CURDIR)/?.lua;$(or $(LUA_PATH),;)' \
          LUA_CPATH_5_4='$(abspath $(BUILD))/lib/?.so;$(or $(LUA_CPATH),;)' HMEM='$(abspath $(BUILD))/hmem'

.PHONY: all setup run test bench print-flags clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/hmem $(BUILD)/libhmem.a $(BUILD)/$(SONAME) $(BUILD)/lib/hmem/core.so

# A launch makes some fifty calls into Lua, and -fno-plt saves a jump in each.
$(BUILD)/objects/%.o: src/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fno-plt -fvisibility=hidden -MMD -MP -c $< -o $@

# The products are linked for the checkout, and again by install.mk. Only location.o differs.
$(BUILD)/location.o: LUA_DIRECTORY = $(CURDIR)/lua
%/location.o: src/location.c src/location.h
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -DLUA_DIRECTORY='"$(LUA_DIRECTORY)"' -c $< -o $@

# One object with its inner names made local, so that they cannot clash with an application's.
%/libhmem.a: %/location.o $(LIBRARY_OBJECTS)
	$(LD) -r $^ -o $(@:.a=.o)
	$(OBJCOPY) --localize-hidden $(@:.a=.o)
	$(AR) rcs $@ $(@:.a=.o)

%/$(SONAME): %/location.o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) $^ $(LUA_LIBS) $(LIBS) -o $@
	ln -sf $(SONAME) $(@D)/libhmem.so

$(BUILD)/hmem $(BUILD)/installed/hmem: %/hmem: $(BUILD)/objects/main.o %/libhmem.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LUA_LIBS) $(LIBS) -o $@

# Closing a Lua state must not unload the drivers, whose threads still run.
$(BUILD)/lib/hmem/core.so: $(MODULE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete $^ $(LIBS) -o $@

setup: SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
setup:
	@echo "Installing Debian's packages"
	$(SUDO) apt-get $(if $(V),,-qq) update
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
	    $(PACKAGES) $(EXTRA_PACKAGES) $(if $(V),,>/dev/null)

run: all
	$(BUILD)/hmem scenarios/gemm_sweep.lua

# SPECS narrows the run: make test SPECS=tests/core
test: all
	$(LUA_ENV) tests/run-specs $(SPECS)

print-flags:
	@echo -std=c11 $(HMEM_CPPFLAGS) $(LUA_CFLAGS)

clean:
	rm -rf $(BUILD)

include src/capture/capture.mk src/simulate/simulate.mk src/clblast/clblast.mk install.mk tests/tests.mk $(addprefix tests/,capture/capture.mk apply/apply.mk optimize/optimize.mk)
-include tests/peers/peers.mk
-include $(wildcard $(BUILD)/objects/*.d $(BUILD)/objects/*/*.d)

endif
