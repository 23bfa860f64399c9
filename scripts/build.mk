# A build's two programs beside `cordon`: the jailed reader of Dockerfiles, and the taker of steps.

BUILD_FILES = $(call objects,$(call sources,vmm/build/files))

build/cordon-dockerfile: $(call objects,$(call sources,vmm/build/planner)) $(BUILD_FILES) \
	$(call archives,control policy audit image jail protocol base)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ $(ARCHIVE_LIBRARIES) -ljansson -lcrypto

build/guest/cordon-step: $(call objects,$(call sources,guest/step)) $(BUILD_FILES) \
	$(call archives,init protocol base)
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -static-pie -s $(LINK) $(LDFLAGS) -o $@ $^ -larchive -lacl -lz -lbz2 -llzma -lzstd -ljansson \
		-lcrypto -lresolv

programs: build/cordon-dockerfile build/guest/cordon-step

ALSO_TESTED += $(filter-out %/main.c %/context.c,$(call sources,vmm/build/planner)) \
	vmm/build/files/exclusions.c vmm/build/files/modes.c
