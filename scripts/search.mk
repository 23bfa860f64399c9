# cordon-keys, the jailed helper that opens archives and git's objects.

SEARCHING = $(call sources,vmm/search/jailed)

build/cordon-keys: $(call objects,$(SEARCHING)) $(call archives,image jail protocol base)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -lgit2 $(ARCHIVE_LIBRARIES) -lcrypto

programs: build/cordon-keys
