#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/tool.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "tools/bench/backend.h"

const struct backend *const backends[BACKEND_COUNT] = {
    [NATIVE] = &native_backend,
    [BUBBLEWRAP] = &bubblewrap_backend,
    [CRUN] = &crun_backend,
    [RUNSC] = &runsc_backend,
    [QEMU] = &qemu_backend,
    [FIRECRACKER] = &firecracker_backend,
    [FIRECRACKER_JAILED] = &jailed_firecracker_backend,
    [FIRECRACKER_RESTORED] = &restored_firecracker_backend,
    [CORDON_COLD] = &cordon_cold_backend,
    [CORDON] = &cordon_backend,
    [CORDON_CROWDED] = &cordon_crowded_backend,
    [CORDON_TLS_NAMED] = &cordon_named_backend,
    [CORDON_TLS_ENDED] = &cordon_ended_backend,
    [CORDON_BASELINE] = &cordon_baseline_backend,
};

static json_t *version_of(const char *program)
{
    LAUNCH(launch);
    AUTO_BUFFER struct buffer printed = {0};
    struct error ignored;
    launch_add(&launch, program, "--version");
    if (!process_run(&launch, &printed, &ignored))
        return json_null();
    const char *text = buffer_text(&printed);
    return json_bytes(text, strcspn(text, "\n"));
}

static const char *state_of(const struct backend *backend, const char *program,
                            struct error *reason)
{
    if (backend->program && !program) {
        error_set(reason, "%s is not installed; it comes from %s", backend->program,
                  backend->source);
        return "missing";
    }
    if (backend->needs_root && geteuid() != 0) {
        error_set(reason, "%s needs root", backend->program);
        return "needs_root";
    }
    AUTO_CLOSE int kvm = backend->is_vm ? host_open_kvm(false, reason) : -1;
    return backend->is_vm && kvm < 0 ? "needs_kvm" : "ready";
}

json_t *backend_survey(const struct backend *backend)
{
    AUTO_FREE char *program = backend->program ? tool_find(backend->program) : NULL;
    struct error reason = {""};
    const char *state = state_of(backend, program, &reason);
    json_t *version = program              ? version_of(program)
                      : backend->is_cordon ? json_string("cordon " CORDON_VERSION)
                                           : json_null();
    return json_pack("{ss ss sb ss so so ss}", "name", backend->name, "title", backend->title,
                     "cordon", backend->is_cordon, "state", state, "reason",
                     json_text(*reason.message ? reason.message : NULL), "version", version,
                     "setup", backend->setup);
}
