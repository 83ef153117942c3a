# The drop-in for CLBlast. It holds all of libhmem but exports none of it, and needs no CLBlast to
# be built.

all: $(BUILD)/libhmem_clblast.so

%/libhmem_clblast.so: $(BUILD)/objects/clblast/drop_in.o %/libhmem.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--exclude-libs,ALL $^ $(LUA_LIBS) $(LIBS) -o $@
