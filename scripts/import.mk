# cordon-import, the one program that parses images. It alone links the libraries for that.

build/cordon-import: $(call objects,$(call sources,vmm/import/jailed)) \
	$(call archives,import image jail base)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ $(ARCHIVE_LIBRARIES) -lsquashfs -lz -ljansson -lcrypto

programs: build/cordon-import
