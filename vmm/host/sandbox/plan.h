/* All that a sandbox is made of. Its launcher opens and checks all of this, and has logged it. */
#pragma once

#include "host/sandbox/gateway.h"
#include "host/sandbox/share_server.h"
#include "host/sandbox/vm.h"
#include "lib/formats/image.h"
#include "lib/formats/packed_input.h"
#include "lib/jail/cgroup.h"
#include "lib/protocol/machine.h"

/* What a sandbox that is restored or forked starts from. */
struct origin {
    bool is_fork, is_as_is;
    bool agent_cannot_flush;
    bool agent_is_nameless; /* it is that of Cordon 0.1 */
    int machine, scratch;
    json_t *history; /* NULL if it is neither */
};

struct sandbox_plan {
    struct policy *policy;
    const char *name;  /* of a sandbox that lasts; NULL for a run */
    const char *group; /* NULL for a sandbox by itself */
    const char *user;  /* who commands run as unless they say otherwise; NULL for root */
    struct string_list labels, ceilings;
    bool is_cold, is_an_engines;
    struct waivers waivers;
    struct tripwire_policy imposed; /* by ceilings */
    struct string_list secrets;     /* their real values; and then the proxy's credentials */

    struct machine machine;
    struct cgroup cgroup;
    int kvm;
    struct kernel kernel;
    struct image image;
    int input_disk;
    struct packed_input *inputs;
    size_t input_count;
    struct examined examined;
    struct origin origin;
    bool stays_frozen; /* it is restored, but its task is not to run */
    enum recording_mode recording_mode;
    char *recording_path;
    int recording;

    char *hostname;
    uint32_t address, named_address;
    json_t *lineage; /* of its CA, as a snapshot keeps that */

    /* The sandbox takes these over. */
    struct audit_log audit;
    struct gateway_parts gateway;
    struct shares shares;

    int64_t began;
    bool has_failed; /* so that the rest may be missing */
    struct outcome failure;
};

/* What is left of the snapshot would only take room once the guest runs. */
void sandbox_plan_drop_origin(struct sandbox_plan *plan);
/* All but its policy, its names and its labels, which it borrows. */
void sandbox_plan_close(struct sandbox_plan *plan);
