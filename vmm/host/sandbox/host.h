/* What kind of host this is, and whether its KVM can run a guest. */
#pragma once

#include "lib/base/error.h"

enum host_kind {
    HOST_HARDWARE,
    HOST_NESTED,   /* itself a VM, with hardware virtualisation passed on */
    HOST_EMULATED, /* a software CPU */
    HOST_PVM,      /* KVM without hardware virtualisation, which runs only kernels built for it */
};

enum host_kind host_kind(void);
const char *host_kind_name(enum host_kind kind);

/* Opens /dev/kvm. -1 on failure, which says what the host lacks and names --emulate. */
int host_open_kvm(bool has_own_kernel, struct error *error);
