# cordon-import, the one program that parses images. It alone links the libraries for that.

build/cordon-import: $(call helper,import)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ $(ARCHIVE_LIBRARIES) -lsquashfs -lz -ljansson -lcrypto

programs: build/cordon-import
