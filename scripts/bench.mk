# `cordon bench`. Its kit is what goes into every sandbox; a peer's VM gets it as an initramfs.

BENCH_TASKS = $(wildcard guest/bench/tasks/*/*)

build/bench/home/driver: $(call objects,$(call sources,guest/bench)) \
	$(call archives,init lib)
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -static-pie -s $(LINK) $(LDFLAGS) -o $@ $^

build/bench/initramfs.cpio: build/bench/home/driver $(BENCH_TASKS)
	@rm -rf $(<D)/tasks && cp -r guest/bench/tasks $(<D)/ && chmod -R a+rX $(<D)
	@cd $(@D) && find home | cpio --quiet -o -H newc -R 0:0 >$(@F).new && mv $(@F).new $(@F)

build/bench/tls-server: $(call objects,vmm/tools/bench/server/main.c)
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) $(LINK) $(LDFLAGS) -o $@ $^ -lssl -lcrypto

programs: build/bench/initramfs.cpio build/bench/tls-server

build/objects/vmm/tools/bench/page.o: vmm/tools/bench/page.css vmm/tools/report/page.css

build/objects/vmm/tools/report/page.o build/sanitized/vmm/tools/report/page.o: vmm/tools/report/page.css

ALSO_TESTED += vmm/tools/bench/statistics.c
