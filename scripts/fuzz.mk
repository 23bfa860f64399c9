# The fuzzers: a folder each in tests/fuzz. Each is built three ways: with libFuzzer, for coverage,
# and for the tests, which replay its corpus with what they have compiled already.

FUZZERS = $(patsubst tests/fuzz/%/main.c,%,$(wildcard tests/fuzz/*/main.c))
FUZZER ?= $(FUZZERS)
FUZZ_SECONDS ?= 60

# For each: the folders that it may call, its libraries, and the functions that it has a STAND_IN for.
devices_FOLDERS = jailed/monitor/virtio
devices_FILES = vmm/jailed/monitor/guest_memory.c
devices_LIBRARIES = -l:liburing.a
devices_REPLACES = disk_ring_open
packets_FOLDERS = jailed/packets
packets_LIBRARIES = -llwip
packets_REPLACES = write_all
dial_FOLDERS = jailed/dial
dial_LIBRARIES = -lssl $(HTTP_LIBRARIES)
dial_REPLACES = socket connect
supervisor_FOLDERS = host/* tools/report
supervisor_REPLACES = accept4 helper_start
machine_FOLDERS = host/* jailed/restore jailed/kernel jailed/monitor/$(ARCH)
machine_FILES = $(addprefix vmm/jailed/monitor/,guest_memory.c loader.c device_tree.c arm64/image.c)
machine_LIBRARIES = -lfdt $(KERNEL_LIBRARIES)
machine_REPLACES = ioctl
import_FOLDERS = jailed/import
import_LIBRARIES = -larchive -lsquashfs -lz -llz4
dockerfile_FOLDERS = jailed/dockerfile
copyout_FOLDERS = jailed/copyout
copyout_LIBRARIES = -lgit2
config_FOLDERS = host/* tools/explain
config_LIBRARIES = -lm
config_REPLACES = ceiling_binds
share_FOLDERS = jailed/share
share_REPLACES = write_all
keys_FOLDERS = jailed/keys
keys_LIBRARIES = -lgit2 -larchive -lz
recording_FILES = vmm/jailed/dial/warc.c
logs_FOLDERS = tools/report host/audit

FUZZ_CC ?= clang
FUZZ_COMMON = $(filter-out -W%,$(COMMON)) -Wno-gnu -isystem /usr/include/lwip -g $(CPPFLAGS)
FUZZ_RUN = /usr/bin/python3 -B tests/fuzz/fuzzing.py
COVERAGE = -fprofile-instr-generate -fcoverage-mapping

fuzzed = $(filter-out %main.c,$(call sources,$(addprefix vmm/,$($(1)_FOLDERS) lib/*))) \
	$($(1)_FILES) build/suffixes.c
harness = tests/fuzz/fuzz.c $(call sources,tests/fuzz/$(1))
objects_in = $(patsubst %.c,build/$(1)/%.o,$(2))

define fuzzer
build/fuzz/$(1): $(call objects_in,fuzz/guided,$(call harness,$(1)) tests/fuzz/mutator.c) \
	build/fuzz/guided/$(1).a
build/fuzz/guided/$(1).a: $(call objects_in,fuzz/guided,$(call fuzzed,$(1)))
build/fuzz/cover-$(1): $(call objects_in,fuzz/covered,$(call harness,$(1)) tests/fuzz/replay.c) \
	build/fuzz/covered/$(1).a
build/fuzz/covered/$(1).a: $(call objects_in,fuzz/covered,$(call fuzzed,$(1)))
build/fuzz/replay-$(1): $(call objects_in,sanitized,$(call harness,$(1)) tests/fuzz/replay.c) \
	build/fuzz/replayed/$(1).a
build/fuzz/replayed/$(1).a: $(call objects_in,sanitized,$(filter $(TESTED),$(call fuzzed,$(1)))) \
	$(call objects,$(filter-out $(TESTED),$(call fuzzed,$(1))))
$(addprefix build/fuzz/,$(1) cover-$(1) replay-$(1)): private LIBRARIES = $($(1)_LIBRARIES) \
	$(addprefix -Wl$(COMMA)--wrap=,clock_gettime ppoll sigprocmask $($(1)_REPLACES)) -lseccomp -ljansson -lcrypto -lsodium \
	$(POLICY_LIBRARIES)
endef
COMMA = ,
$(foreach name,$(FUZZERS),$(eval $(call fuzzer,$(name))))

$(FUZZERS:%=build/fuzz/%): private LINKER = $(FUZZ_CC) $(SANITIZERS) -fsanitize=fuzzer
$(FUZZERS:%=build/fuzz/cover-%): private LINKER = $(FUZZ_CC) $(COVERAGE)
$(FUZZERS:%=build/fuzz/replay-%): private LINKER = $(CC) $(SANITIZERS)
$(foreach way,/ /cover- /replay-,$(FUZZERS:%=build/fuzz$(way)%)):
	@echo "  linking $@"
	@$(LINKER) -Wl,--gc-sections $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES)

build/fuzz/%.a:
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcsT $@ $^

# Only the product's own branches guide libFuzzer. The flag about null pointers keeps UBSan from
# reporting NULL + 0, which is how a loop over an empty array finds its end: gcc allows it.
build/fuzz/guided/%.o: %.c
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(FUZZ_COMMON) $(SANITIZERS) $(if $(filter vmm/% %/program.c,$<),-fsanitize=fuzzer-no-link) \
		-fno-delete-null-pointer-checks -O1 -c -o $@ $<

build/fuzz/covered/%.o: %.c
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(FUZZ_COMMON) $(COVERAGE) -c -o $@ $<

test-programs: $(FUZZERS:%=build/fuzz/replay-%)

.PHONY: fuzz fuzz-coverage fuzz-corpus
fuzz fuzz-corpus:
	@scripts/packages install build test fuzz
	@+$(IN_PARALLEL) $(FUZZER:%=build/fuzz/%)
	@$(FUZZ_RUN) --seconds $(FUZZ_SECONDS) $(if $(filter fuzz,$@),fuzz,pack) $(FUZZER)

fuzz-coverage:
	@scripts/packages install build test fuzz
	@+$(IN_PARALLEL) $(FUZZER:%=build/fuzz/cover-%)
	@$(FUZZ_RUN) cover $(FUZZER)

-include $(shell find build/fuzz/guided build/fuzz/covered -name '*.d' 2>/dev/null)
