# How the C is compiled and linked.

# A cross build (arm64.mk) sets CROSS_COMPILE and SYSROOT. OWN_CC is for what the build itself runs.
OWN_CC := $(CC)
ifdef CROSS_COMPILE
override CC = $(CROSS_COMPILE)gcc --sysroot=$(SYSROOT)
override AR = $(CROSS_COMPILE)ar
endif
ARCH := $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,x86)
HARDENING_x86 = -fcf-protection=return
HARDENING_arm64 = -mbranch-protection=standard
BARE_x86 = -fcf-protection=none -mno-red-zone
BARE_arm64 = -mbranch-protection=none

CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough $(if $(CI),-Werror)
COMMON = -std=gnu11 -D_GNU_SOURCE -Ivmm -Iguest -MMD -MP -fsigned-char -ffunction-sections \
	-fdata-sections $(WARNINGS)
# With this flag, older versions of gcc clear the wrong bytes of a structure that holds an array of
# padded ones.
ZERO_LOCALS := $(shell [ "$$($(CC) -dumpversion | cut -d . -f 1)" -ge 15 ] && \
	echo -ftrivial-auto-var-init=zero)
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(HARDENING_$(ARCH)) \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 $(ZERO_LOCALS)
LINK = -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
BARE = -Ifirmware -Os -ffreestanding -fno-pie -fno-stack-protector $(BARE_$(ARCH)) \
	-U_FORTIFY_SOURCE -fno-asynchronous-unwind-tables

sources = $(wildcard $(addsuffix /*.c,$(1)))
objects = $(patsubst %.c,build/objects/%.o,$(1))
beneath = $(filter-out %main.c,$(call sources,$(1) $(addsuffix /*,$(1))))

# An archive for each level of trust. A program names those that it may use, and takes only what it calls.
build/objects/lib.a: $(call objects,$(call sources,vmm/lib/*) build/filters.c build/suffixes.c)
build/objects/host.a: $(call objects,$(call sources,vmm/host/*))
build/objects/tools.a: $(call objects,$(call sources,vmm/tools/*))
build/objects/init.a: $(call objects,$(call beneath,guest/init))
build/objects/monitor.a: $(call objects,$(filter-out %main.c,\
	$(call sources,vmm/jailed/monitor $(addprefix vmm/jailed/monitor/,kvm virtio $(ARCH)))))
archives = $(patsubst %,build/objects/%.a,$(1))
helper = $(call objects,$(call sources,vmm/jailed/$(1))) $(call archives,lib)
program = $(call objects,$(call sources,$(addprefix vmm/programs/,$(1)))) $(call archives,$(2) lib)

STATIC_PROGRAMS = build/cordon $(addprefix build/cordon-,supervisor verify oci emulator monitor copyout land scan \
	restore share)
GUEST_PROGRAMS = build/guest/cordon-init build/emulated-host/cordon-init
FIRMWARE = build/firmware/inventory.elf build/firmware/exercises.elf

build/cordon: $(call program,cli flags,tools host)
build/cordon-supervisor: $(call program,supervisor,host)
build/cordon-verify: $(call program,verify,tools host)
build/cordon-oci: $(call program,oci flags,host)
build/cordon-emulator: $(call program,emulator,tools host)
build/cordon-monitor: $(call objects,vmm/jailed/monitor/main.c) $(call archives,monitor lib)
build/cordon-copyout: $(call objects,$(addprefix vmm/jailed/copyout/,extract_main.c extract.c helper.c)) $(call archives,lib)
build/cordon-patch: $(call objects,vmm/jailed/copyout/changes_main.c $(call beneath,vmm/jailed/copyout)) $(call archives,lib)
build/cordon-land: $(call helper,land)
build/cordon-scan: $(call helper,scan)
build/cordon-share: $(call helper,share)
build/cordon-restore: $(call helper,restore)
build/guest/cordon-init: $(call objects,guest/init/main.c) $(call archives,init lib)
build/emulated-host/cordon-init: $(call objects,$(call sources,guest/emulated-host)) $(call archives,init lib)

# Whatever reads a policy's file links these.
POLICY_LIBRARIES = -lpsl -lidn2 -lunistring
# The shared libarchive would bring libxml2, ICU and C++'s library, and those need glibc 2.36.
ARCHIVE_LIBRARIES = -l:libarchive.a -lnettle -lacl -lz -lbz2 -llzma -lzstd -llz4

build/cordon build/cordon-verify build/cordon-oci: private LIBRARIES = -ljansson -lcrypto -lsodium -lm $(POLICY_LIBRARIES)
build/cordon-oci: private LIBRARIES += -lseccomp
build/cordon-supervisor build/cordon-restore: private LIBRARIES = -ljansson -lcrypto -lsodium
build/cordon-emulator: private LIBRARIES = $(POLICY_LIBRARIES)
build/guest/cordon-init build/emulated-host/cordon-init: private LIBRARIES = -lcrypto -lresolv
build/cordon-monitor: private LIBRARIES = -lfdt -luring
build/cordon-copyout build/cordon-share: private LIBRARIES = -lcrypto
build/cordon-patch: private LIBRARIES = -lgit2 -lcrypto
$(STATIC_PROGRAMS): private LINKAGE = -static-pie
$(GUEST_PROGRAMS): private LINKAGE = -static-pie -s

TEST_TOOLS = $(patsubst tests/tools/%.c,build/tests/%,$(call sources,tests/tools))
$(TEST_TOOLS): build/tests/%: build/objects/tests/tools/%.o $(call archives,monitor lib)
$(TEST_TOOLS): private LINKAGE = -static-pie
$(TEST_TOOLS): private LIBRARIES = -lseccomp -luring

$(STATIC_PROGRAMS) $(GUEST_PROGRAMS) $(TEST_TOOLS) build/cordon-patch:
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) $(LINKAGE) $(LINK) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

build/objects/%.a:
	@rm -f $@
	@$(AR) rcsT $@ $^

build/objects/%.o: %.c scripts/programs.mk
	@mkdir -p $(@D)
	@$(CC) $(COMMON) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

build/compile-filters: $(wildcard vmm/lib/jail/filters/*) vmm/lib/base/kvm_prefault.h scripts/programs.mk
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(OWN_CC) $(filter-out -MMD -MP,$(COMMON)) $(if $(filter arm64,$(ARCH)),-DFOR_ARM64) -o $@ \
		$(filter %.c,$^) -lseccomp

build/filters.c: build/compile-filters
	@$< >$@

# The names that have a public suffix beneath them; see vmm/lib/policy/suffixes.c.
build/suffixes.c: /usr/share/publicsuffix/public_suffix_list.dat scripts/programs.mk
	@mkdir -p $(@D)
	@awk '!/^\/\// { while (sub(/^[^.]*\./, "", $$1)) if ($$1 ~ /\./ && !seen[$$1]++) all = all " " $$1 } \
		END { print "const char names_above_suffixes[] = \"" all " \";" }' $< >$@

# Each of these may add to ALSO_TESTED and TEST_LIBRARIES.
include $(patsubst %,scripts/%.mk,import build search kernel packets dial verify bench)

# Firmware

bare = $(patsubst %,build/bare/%.o,$(1))
FIRMWARE_COMMON = $(filter-out firmware/inventory.c,$(call sources,firmware firmware/$(ARCH))) \
	firmware/$(ARCH)/start.S
build/firmware/inventory.elf: $(call bare,$(FIRMWARE_COMMON) firmware/inventory.c)
build/firmware/exercises.elf: $(call bare,$(FIRMWARE_COMMON) $(call sources,firmware/exercises))

$(FIRMWARE): firmware/$(ARCH)/link.ld
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) -static -nostdlib -no-pie -Wl,--build-id=none,--gc-sections -T $< -o $@ $(filter %.o,$^) -lfdt

build/bare/%.o: % scripts/programs.mk
	@mkdir -p $(@D)
	@$(CC) $(COMMON) $(BARE) -c -o $@ $<

# Unit tests, with all that they test built again under the sanitizers

TESTED = $(filter-out %main.c vmm/jailed/copyout/helper.c,$(call sources,\
	$(addprefix vmm/lib/,base protocol policy formats keys) $(addprefix vmm/host/,audit snapshot inputs) \
	$(addprefix vmm/jailed/,copyout scan share restore monitor/virtio) vmm/tools/report)) $(addprefix vmm/lib/jail/,helper.c cgroup.c cgroup_site.c cgroup_making.c clone.c) \
	$(addprefix vmm/jailed/monitor/,guest_memory.c loader.c arm64/image.c) \
	$(addprefix vmm/host/control/,client.c connection.c own_entry.c registry.c) $(addprefix vmm/host/images/,builtin.c image.c likeness.c store.c store_writer.c) \
	$(addprefix vmm/host/sandbox/,traffic.c tally.c watch.c attempts.c scratch_disk.c ending.c outcome.c accepted.c) \
	vmm/host/service/carrier.c guest/init/account.c build/suffixes.c $(ALSO_TESTED)

build/tests/unit: $(patsubst %.c,build/sanitized/%.o,$(TESTED) $(call sources,tests/unit))
	@mkdir -p $(@D)
	@echo "  linking $@"
	@$(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ -lcriterion -ljansson -lcrypto -lsodium -lgit2 -lseccomp -l:liburing.a \
		$(POLICY_LIBRARIES) $(TEST_LIBRARIES)

build/sanitized/%.o: %.c scripts/programs.mk
	@mkdir -p $(@D)
	@$(CC) $(COMMON) $(SANITIZERS) $(CPPFLAGS) -O1 -g -c -o $@ $<

.PHONY: programs test-programs test-tools
programs: $(STATIC_PROGRAMS) build/cordon-patch build/guest/initramfs.cpio $(FIRMWARE)
	@:
test-programs: build/tests/unit test-tools
	@:
test-tools: $(TEST_TOOLS)
	@:

-include $(shell find build/objects build/bare build/sanitized -name '*.d' 2>/dev/null)
