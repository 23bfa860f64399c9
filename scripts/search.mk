# cordon-keys, the jailed helper that opens archives and git's objects.

build/cordon-keys: $(call helper,keys)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -lgit2 $(ARCHIVE_LIBRARIES) -lcrypto

programs: build/cordon-keys
