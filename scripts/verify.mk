# `cordon verify`: the program that it runs in a guest, and the flawed build that it is tested on.

build/guest/cordon-survey: $(call objects,$(call sources,guest/survey)) $(call archives,lib)
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -static-pie -s $(LINK) $(LDFLAGS) -o $@ $^

programs: build/guest/cordon-survey

# Each is the product's own objects, with some calls led through tests/flawed/ by the linker.
FLAWED = $(addprefix build/tests/flawed/cordon,-monitor -gateway-packets -gateway-dial) \
	build/tests/flawed/cordon-verify
flaws = $(call objects,$(patsubst %,tests/flawed/%.c,choice $(1)))
JAIL_CALLS = syscall prctl setrlimit

build/tests/flawed/cordon-verify: $(call flaws,supervisor) $(call program,verify,tools host)
build/tests/flawed/cordon-verify: private WRAPPED = machine_for_policy reopen_read_only helper_start \
	helper_start_on_network clone_and_wait
build/tests/flawed/cordon-verify: private LIBRARIES = -static-pie -ljansson -lcrypto -lsodium $(POLICY_LIBRARIES)

build/tests/flawed/cordon-monitor: $(call flaws,jail monitor) $(call objects,vmm/jailed/monitor/main.c) \
	$(call archives,monitor lib)
build/tests/flawed/cordon-monitor: private WRAPPED = $(JAIL_CALLS) bus_build virtio_create span_write
build/tests/flawed/cordon-monitor: private LIBRARIES = -static-pie -lfdt -luring

build/tests/flawed/cordon-gateway-packets: $(call flaws,jail) \
	$(call helper,packets)
build/tests/flawed/cordon-gateway-packets: private WRAPPED = $(JAIL_CALLS)
build/tests/flawed/cordon-gateway-packets: private LIBRARIES = -llwip

build/tests/flawed/cordon-gateway-dial: $(call flaws,jail dial) \
	$(call helper,dial)
build/tests/flawed/cordon-gateway-dial: private WRAPPED = $(JAIL_CALLS) rule_allows_method \
	rule_allows_path destination_is_called network_rule_for_name network_rule_for_address plan_decode
build/tests/flawed/cordon-gateway-dial: private LIBRARIES = -lssl -lcrypto -lcares $(HTTP_LIBRARIES)

$(FLAWED):
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -s $(LINK) $(LDFLAGS) $(addprefix -Xlinker --wrap=,$(WRAPPED)) -o $@ $^ $(LIBRARIES)

test-tools: $(FLAWED)
