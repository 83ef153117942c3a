# The library that `hmem capture` and `hmem apply` load into an application. It links neither Lua
# nor an OpenCL loader.

CAPTURE_LIBRARY = $(BUILD)/lib/hmem/capture.so
CAPTURE_OBJECTS = $(patsubst src/%.c,$(BUILD)/objects/%.o,$(wildcard src/capture/*.c))

all: $(CAPTURE_LIBRARY)

# dlsym.c says why.
$(addprefix $(BUILD)/objects/capture/,dlsym.o symbols.o): override CFLAGS += -O2 -fno-sanitize=all

$(CAPTURE_LIBRARY): $(CAPTURE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic-functions $^ -ldl -pthread -o $@
