# arm64 from an x86-64 machine. build/arm64/ mirrors the checkout with links, so that every rule
# works there unchanged, and puts what it makes in build/arm64/build/.
#
# make arm64        cross-builds all that `make` builds
# make test-arm64   and runs system tests in the emulated arm64 host; SUITE=jail runs one file
# make check-arm64  cross-builds the programs, and boots the firmware there; it needs no guest kernel

.PHONY: arm64 test-arm64 check-arm64 arm64-root
ARM64_COMPILE = aarch64-linux-gnu-
FOR_ARM64 = $(IN_PARALLEL) -C build/arm64 CROSS_COMPILE=$(ARM64_COMPILE) SYSROOT=root
OWN_EMULATOR = $(IN_PARALLEL) build/cordon build/cordon-emulator

ifeq ($(shell uname -m),aarch64)
arm64: all
test-arm64: test
check-arm64:
	@echo "This machine is arm64, so there is no cross build to check; make test covers it."
else
arm64-root:
	@scripts/packages install build arm64
	@mkdir -p build/arm64 && ln -sfn $(addprefix ../../,Makefile firmware guest scripts tests vmm) build/arm64
	@CROSS_COMPILE=$(ARM64_COMPILE) guest/emulated-host/foreign-root build/arm64/root

arm64: arm64-root
	@+$(OWN_EMULATOR)
	@+$(FOR_ARM64) assets programs

test-arm64: arm64
	@+$(FOR_ARM64) test-tools
	@scripts/test-arm64 $(SUITE)

check-arm64: arm64-root
	@+$(OWN_EMULATOR)
	@+$(FOR_ARM64) programs test-tools build/images/base/manifest.json build/emulated-host/initramfs.cpio
	@scripts/test-arm64 firmware
endif
