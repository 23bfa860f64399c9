# A build's two programs beside `cordon`: the jailed reader of Dockerfiles, and the taker of steps.

build/cordon-dockerfile: $(call helper,dockerfile)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ $(ARCHIVE_LIBRARIES) -ljansson -lcrypto

build/guest/cordon-step: $(call objects,$(call sources,guest/step)) \
	$(call archives,init lib)
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -static-pie -s $(LINK) $(LDFLAGS) -o $@ $^ -larchive -lacl -lz -lbz2 -llzma -lzstd -ljansson \
		-lcrypto -lresolv

programs: build/cordon-dockerfile build/guest/cordon-step

ALSO_TESTED += $(filter-out %/main.c %/context.c,$(call sources,vmm/jailed/dockerfile)) \
	vmm/lib/context/exclusions.c vmm/lib/context/modes.c
