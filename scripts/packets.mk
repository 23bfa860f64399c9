# The gateway's packet half. It alone links lwIP, which distributions ship only as a shared library.

build/cordon-gateway-packets: $(call helper,packets)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -llwip

build/objects/vmm/jailed/packets/stack.o: private COMMON += -isystem $(SYSROOT)/usr/include/lwip

ALSO_TESTED += $(addprefix vmm/jailed/packets/,dns.c filter.c flows.c names.c packet.c)

programs: build/cordon-gateway-packets
