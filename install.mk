# install, uninstall and dist. docs/install.md lists what goes where.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
LUADIR = $(DATADIR)/lua/5.4
LUA_MODULEDIR = $(PREFIX)/lib/lua/5.4

# The same words install and uninstall: $(call FILES,action) runs `action MODE SOURCE DESTINATION`.
define FILES
$(call $1,755,$(BUILD)/installed/hmem,$(BINDIR)/hmem)
$(call $1,644,$(BUILD)/lib/hmem/core.so,$(LUA_MODULEDIR)/hmem/core.so)
$(call $1,644,$(CAPTURE_LIBRARY),$(LUA_MODULEDIR)/hmem/capture.so)
$(call $1,755,$(CUDA_LAUNCH),$(LUA_MODULEDIR)/hmem/cuda-launch)
$(if $(SIMULATOR),$(call $1,755,$(SIMULATOR),$(LUA_MODULEDIR)/hmem/simulator))
$(call $1,644,$(BUILD)/installed/$(SONAME),$(LIBDIR)/$(SONAME))
$(call $1,644,$(BUILD)/installed/libhmem.a,$(LIBDIR)/libhmem.a)
$(call $1,644,$(BUILD)/installed/libhmem_clblast.so,$(LIBDIR)/libhmem_clblast.so)
$(call $1,644,$(BUILD)/installed/hmem.pc,$(LIBDIR)/pkgconfig/hmem.pc)
$(call $1,644,src/hmem.h,$(INCLUDEDIR)/hmem.h)
$(call $1,644,docs/hmem.1,$(DATADIR)/man/man1/hmem.1)
$(call $1,644,completions/hmem.bash,$(DATADIR)/bash-completion/completions/hmem)
$(call $1,644,completions/hmem.zsh,$(DATADIR)/zsh/site-functions/_hmem)
$(call $1,644,completions/hmem.fish,$(DATADIR)/fish/vendor_completions.d/hmem.fish)
endef
put = install -D -m $1 $2 '$(DESTDIR)$3'
remove = rm -f '$(DESTDIR)$3'

space := $() $()
escape_spaces = $(subst $(space),\$(space),$1)

.PHONY: install uninstall dist always

# What holds the destination is made afresh, as PREFIX may have changed.
$(BUILD)/installed/location.o: LUA_DIRECTORY = $(LUADIR)
$(BUILD)/installed/location.o: always

$(BUILD)/installed/hmem.pc: always
	@mkdir -p $(@D)
	printf '%s\n' 'libdir=$(call escape_spaces,$(LIBDIR))' \
	    'includedir=$(call escape_spaces,$(INCLUDEDIR))' '' 'Name: hmem' \
	    'Description: Measures OpenCL memory models, memory spaces and launch strategies' \
	    'Version: $(VERSION)' 'Requires: $(LUA_PACKAGE)' 'Cflags: -I$${includedir}' \
	    'Libs: -L$${libdir} -lhmem $(LIBS)' > $@

install: all $(addprefix $(BUILD)/installed/,hmem $(SONAME) libhmem.a libhmem_clblast.so hmem.pc)
	$(call FILES,put)
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libhmem.so'
	rm -rf '$(DESTDIR)$(LUADIR)/hmem'
	install -d '$(DESTDIR)$(LUADIR)'
	cp -R lua/hmem '$(DESTDIR)$(LUADIR)'
	cp -R kernels scenarios '$(DESTDIR)$(LUADIR)/hmem'
	chmod -R u=rwX,go=rX '$(DESTDIR)$(LUADIR)/hmem'
	$(REFRESH_LOADER)

uninstall:
	$(call FILES,remove)
	rm -f '$(DESTDIR)$(LIBDIR)/libhmem.so'
	rm -rf '$(DESTDIR)$(LUADIR)/hmem' '$(DESTDIR)$(LUA_MODULEDIR)/hmem'
	$(REFRESH_LOADER)

# The loader finds a library in /usr/local/lib only through its cache.
REFRESH_LOADER = $(if $(DESTDIR),,$(if $(filter /usr /usr/local,$(PREFIX)),-ldconfig))

# All that git tracks; outside a clone, all but the build.
dist:
	@mkdir -p $(BUILD)
	{ test -e .git && git ls-files -z || find . -path ./$(BUILD) -prune -o -type f -printf '%P\0'; } | \
	    tar --null --files-from=- --owner=0 --group=0 --transform='s,^,hmem-$(VERSION)/,S' \
	    -czf $(BUILD)/hmem-$(VERSION).tar.gz
