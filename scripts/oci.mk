# cordon-oci, the runtime for container engines.

build/cordon-oci: $(call objects,$(call sources,vmm/oci)) \
	$(call archives,service supervisor explain control snapshot import search policy audit image jail \
		protocol base)
	@echo "  linking $@"
	@$(CC) -static-pie $(LINK) $(LDFLAGS) -o $@ $^ -ljansson -lcrypto -lm $(POLICY_LIBRARIES)

programs: build/cordon-oci
