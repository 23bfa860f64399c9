# cordon-kernel, the one program that parses a user's kernel and its modules.

KERNEL_LIBRARIES = -llzma -lzstd -llz4 -lz

build/cordon-kernel: $(call helper,kernel)
	@echo "  linking $@"
	@$(CC) -static-pie $(LINK) $(LDFLAGS) -o $@ $^ $(KERNEL_LIBRARIES)

programs: build/cordon-kernel

ALSO_TESTED += $(filter-out %/main.c,$(call sources,vmm/jailed/kernel))
TEST_LIBRARIES += $(KERNEL_LIBRARIES)

ALSO_TESTED += $(if $(filter x86,$(ARCH)),vmm/jailed/monitor/x86/features.c)
