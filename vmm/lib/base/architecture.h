/* What this build's architecture is called in various places. A guest has its host's. */
#pragma once

#if defined(__x86_64__)
#define ARCHITECTURE_NAME "x86-64"
#define ARCHITECTURE_IN_IMAGES "amd64"
#define ARCHITECTURE_IN_KERNELS "x86_64"
#define ARCHITECTURE_BASELINE "v1" /* the variant of an image that every CPU runs */
#define ARCHITECTURE_ELF EM_X86_64
#define ARCHITECTURE_ELF_32 EM_386
#define ARCHITECTURE_HAS_GIC 0 /* an interrupt controller with a descriptor of its own */
#define ARCHITECTURE_KERNEL_FILE "vmlinux"
#define ARCHITECTURE_KERNEL_WORDS "reboot=t cpu_init_udelay=0 noreplace-smp tsc=reliable "
#define ARCHITECTURE_QEMU "qemu-system-x86_64"
#define ARCHITECTURE_QEMU_PACKAGE "qemu-system-x86"
#define ARCHITECTURE_QEMU_MACHINE \
    "microvm,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off,x-option-roms=off"
#elif defined(__aarch64__)
#define ARCHITECTURE_NAME "arm64"
#define ARCHITECTURE_IN_IMAGES "arm64"
#define ARCHITECTURE_IN_KERNELS "aarch64"
#define ARCHITECTURE_BASELINE "v8"
#define ARCHITECTURE_ELF EM_AARCH64
#define ARCHITECTURE_ELF_32 EM_ARM
#define ARCHITECTURE_HAS_GIC 1
#define ARCHITECTURE_KERNEL_FILE "Image"
#define ARCHITECTURE_KERNEL_WORDS ""
#define ARCHITECTURE_QEMU "qemu-system-aarch64"
#define ARCHITECTURE_QEMU_PACKAGE "qemu-system-arm"
#define ARCHITECTURE_QEMU_MACHINE "virt,acpi=off,gic-version=3,its=off"
#else
#error "Cordon runs on x86-64 and arm64"
#endif
