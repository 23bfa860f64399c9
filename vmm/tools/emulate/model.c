#include "tools/emulate/model.h"

#include <string.h>

#include "lib/base/architecture.h"
#include "lib/base/heap.h"
#include "lib/base/places.h"

/* With ERMS, the kernel clears pages a byte at a time, which takes seconds over pages that once
 * held code. */
static const struct host_model x86_64 = {
    .architecture = "x86-64",
    .qemu = "qemu-system-x86_64",
    .machine = "q35,sata=off,smbus=off,i8042=off",
    .cpu = "max,la57=off,erms=off",
    .kernel_words = "console=ttyS0 reboot=t tsc=reliable no_timer_check",
};

/* A server's CPU. Later ones have pointer authentication and SVE, which are slow in software. */
static const struct host_model arm64 = {
    .architecture = "arm64",
    .qemu = "qemu-system-aarch64",
    .machine = "virt,virtualization=on,gic-version=3",
    .cpu = "neoverse-n1",
    .kernel_words = "console=ttyAMA0",
};

const struct host_model *own_host_model(void)
{
    return strcmp(ARCHITECTURE_NAME, arm64.architecture) == 0 ? &arm64 : &x86_64;
}

const struct host_model *host_model_named(const char *name, struct error *error)
{
    if (strcmp(name, ARCHITECTURE_NAME) == 0)
        return own_host_model();
    if (strcmp(name, arm64.architecture) == 0)
        return &arm64;
    error_set(error, "this machine has no emulated host for %s; write --arch arm64, or no --arch",
              name);
    return NULL;
}

/* scripts/arm64.mk lays out a cross build. */
char *host_model_file(const struct host_model *model, const char *name)
{
    AUTO_FREE char *path = model == own_host_model() ? heap_format("emulated-host/%s", name)
                                                     : heap_format("%s/build/emulated-host/%s",
                                                                   model->architecture, name);
    return place_of_builtin(path);
}

char *host_model_usr(const struct host_model *model)
{
    AUTO_FREE char *path = heap_format("%s/root/usr", model->architecture);
    return model == own_host_model() ? NULL : place_of_builtin(path);
}
