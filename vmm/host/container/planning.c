#include "host/container/planning.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/container/config.h"
#include "host/container/container.h"
#include "host/container/mounts.h"
#include "host/container/namespaces.h"
#include "host/container/podman.h"
#include "host/container/resources.h"
#include "host/container/root.h"
#include "host/container/seccomp.h"
#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/policy/reading.h"
#include "lib/policy/share_sections.h"

#define CRI "io.kubernetes.cri."
#define CRI_O "io.kubernetes.cri-o."

/* containerd's name for an annotation, and that of CRI-O and Podman. */
static const char *either(const json_t *config, const char *one, const char *other)
{
    return config_annotation(config, one) ?: config_annotation(config, other);
}

static void add_label(struct plan *plan, const char *key, const char *value)
{
    AUTO_FREE char *label = value ? heap_format("%s=%s", key, value) : NULL;
    if (label)
        string_list_add(&plan->start.labels, label);
}

static void read_pod(struct plan *plan)
{
    static const char *const labels[][3] = {
        {"pod", CRI "sandbox-name", "io.kubernetes.pod.name"},
        {"namespace", CRI "sandbox-namespace", "io.kubernetes.pod.namespace"},
        {"pod_uid", CRI "sandbox-uid", "io.kubernetes.pod.uid"},
        {"container_name", CRI "container-name", "io.kubernetes.container.name"},
    };
    const char *type = either(plan->config, CRI "container-type", CRI_O "ContainerType");
    plan->is_pause = type && strcmp(type, "sandbox") == 0;
    plan->pod = either(plan->config, CRI "sandbox-id", CRI_O "SandboxID");
    add_label(plan, "container", plan->id);
    add_label(plan, "sandbox", plan->pod);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        add_label(plan, labels[i][0], either(plan->config, labels[i][1], labels[i][2]));
}

/* A misspelt one would otherwise run under another policy than its author meant. */
static bool check_annotations(const json_t *config, struct error *error)
{
    const char *name;
    const json_t *value;
    json_object_foreach(config_at(config, "annotations"), name, value)
    {
        if (strncmp(name, "dev.cordon.", strlen("dev.cordon.")) == 0 &&
            strcmp(name, POLICY_ANNOTATION) != 0)
            return fail(error, "the annotation %s is not known; the only one is " POLICY_ANNOTATION,
                        name);
    }
    return true;
}

static bool read_policy(struct plan *plan, const char *pinned, struct error *error)
{
    const char *asked = config_annotation(plan->config, POLICY_ANNOTATION);
    const char *name = pinned ?: asked;
    if (pinned && asked && strcmp(pinned, asked) != 0)
        return fail(error,
                    POLICY_ANNOTATION " is %s, but this runtime has --policy %s; leave the "
                                      "annotation out, or use another runtime",
                    asked, pinned);
    if (!name)
        return true;
    if (!pinned && !podman_check_annotation(plan, error))
        return false;
    if (!registry_check_name(name, error))
        return fail(error,
                    "\"%.200s\" is not a policy's name, and a bundle can carry no policy; name one "
                    "that is installed as " POLICIES_FOLDER "/NAME.ini",
                    name);
    AUTO_FREE char *path = heap_format(POLICIES_FOLDER "/%s.ini", name);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return fail(error, "there is no policy named %s; install it as %s", name, path);
    add_label(plan, "policy", name);
    return policy_read(&plan->policy, path, error);
}

static bool reserve_paths(struct plan *plan, const char *runtime_root, struct error *error)
{
    char *paths[] = {place_of_state(error), place_of_cache(error), path_resolve("/etc/cordon"),
                     path_resolve(runtime_root)};
    bool placed = paths[0] && paths[1];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i])
            string_list_add(&plan->start.reserved, paths[i]);
        free(paths[i]);
    }
    return placed;
}

static bool find_root(struct plan *plan, struct error *error)
{
    AUTO_FREE char *path = path_join(plan->bundle, config_text(plan->config, "root.path"));
    struct stat status;
    plan->root = *config_text(plan->config, "root.path") ? realpath(path, NULL) : NULL;
    return (plan->root && stat(plan->root, &status) == 0 && S_ISDIR(status.st_mode)) ||
           fail(error, "`root.path` is not a folder: %s; give the container's root", path);
}

static bool add_settings(struct plan *plan, const json_t *config, struct error *error)
{
    enum { NAME_LENGTH_MAX = 64 };
    static const char *const names[] = {"hostname", "domainname"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_join("/proc/sys/kernel", names[i]);
        const char *value = config_text(config, names[i]);
        if (strlen(value) > NAME_LENGTH_MAX)
            return fail(error, "`%s` is too long; keep it to %d bytes", names[i], NAME_LENGTH_MAX);
        if (*value)
            step_encode(&(struct step){.kind = STEP_SYSCTL, .path = path, .text = value},
                        &plan->steps);
    }
    const char *key;
    const json_t *value;
    json_object_foreach(config_at(config, "linux.sysctl"), key, value)
    {
        AUTO_FREE char *path = heap_format("/proc/sys/%s", key);
        /* As in sysctl(8), a name that begins with slashes may have dots in its parts. */
        for (char *at = path; key[strcspn(key, "./")] == '.' && (at = strchr(at, '.'));)
            *at = '/';
        if (strstr(key, ".."))
            return fail(error, "`linux.sysctl` has %s, which is no setting; remove it", key);
        step_encode(
            &(struct step){.kind = STEP_SYSCTL, .path = path, .text = json_string_value(value)},
            &plan->steps);
    }
    return true;
}

/* A pod's name, settings and size are given to its pause container. */
static void find_pause(struct plan *plan)
{
    AUTO_CONTAINER struct container pause = NO_CONTAINER;
    if (plan->pod && container_open(&pause, plan->runtime_root, plan->pod, &(struct error){0}))
        plan->pause = json_incref(pause.record);
}

static bool take_declared_input(struct plan *plan, struct policy_input *input, struct error *error)
{
    struct policy_share *share = ARRAY_PUSH(plan->declared, plan->declared_count);
    *share = policy_share_new(input->name);
    share->is_writable = true;
    share->size = plan->policy.disk;
    share->path = input->path;
    share->owner = input->owner;
    share->exclude = input->exclude;
    share->allow = input->allow;
    free(input->name);
    bool needs_copy = input->history != HISTORY_ALL;
    for (size_t i = 0; i < plan->policy.output_count; i++)
        needs_copy |= strcmp(plan->policy.outputs[i].changes ?: "", share->name) == 0;
    return !needs_copy || fail(error,
                               "[input %s] in %s takes a bind, which is live, so it can have no "
                               "`history` or `changes`; give it a `from`",
                               share->name, plan->policy.file.path);
}

/* A section with no `from` is no part of the sandbox. It says how to share the bind at its path. */
static bool take_declared(struct plan *plan, struct error *error)
{
    struct policy *policy = &plan->policy;
    size_t inputs = 0, shares = 0;
    bool is_sound = true;
    for (size_t i = 0; i < policy->input_count; i++) {
        if (policy->inputs[i].from)
            policy->inputs[inputs++] = policy->inputs[i];
        else
            is_sound &= take_declared_input(plan, &policy->inputs[i], error);
    }
    for (size_t i = 0; i < policy->share_count; i++)
        *(policy->shares[i].from ? &policy->shares[shares++]
                                 : ARRAY_PUSH(plan->declared, plan->declared_count)) =
            policy->shares[i];
    for (size_t i = 0; i < policy->output_count; i++)
        if (policy->outputs[i].changes && *policy->outputs[i].changes == '/')
            is_sound = fail(error,
                            "[output %s] in %s asks for the `changes` to a folder of the image, "
                            "which only the engine knows; use its `diff`, or a `path`",
                            policy->outputs[i].name, policy->file.path);
    policy->input_count = inputs;
    policy->share_count = shares;
    policy->has_share_device = true;
    free(policy->image);
    policy->image = heap_string("cordon/base");
    return is_sound;
}

/* In a pod, another container may have that bind. */
static bool check_declared(const struct plan *plan, struct error *error)
{
    for (const struct policy_share *share = plan->declared;
         !plan->pause && share < plan->declared + plan->declared_count; share++)
        if (share->name)
            return fail(error,
                        "%s in %s has no `from`, and the container has no bind at %s; add one, or "
                        "pick another policy",
                        share->name, plan->policy.file.path, share->path);
    return true;
}

static bool plan_container(struct plan *plan, const char *policy, struct error *error)
{
    find_pause(plan);
    if (!read_policy(plan, policy, error) || !take_declared(plan, error) ||
        !reserve_paths(plan, plan->runtime_root, error))
        return false;
    root_plan(plan);
    return resources_plan(plan, error) &&
           add_settings(plan, config_at(plan->pause, "settings"), error) &&
           add_settings(plan, plan->config, error) && mounts_plan(plan, error) &&
           check_declared(plan, error) && seccomp_compile(plan->config, &plan->filter, error) &&
           policy_check_paths(&plan->policy, &plan->start.reserved, error);
}

bool plan_make(struct plan *plan, const char *id, const char *bundle, const char *policy,
               const char *runtime_root, struct error *error)
{
    *plan = (struct plan){.id = heap_string(id),
                          .runtime_root = runtime_root,
                          .policy = policy_default(),
                          .start.name = id,
                          .bind_records = json_array()};
    if (!(plan->bundle = realpath(bundle, NULL)))
        return fail(error, "the bundle %s cannot be found; give a folder with a config.json",
                    bundle);
    AUTO_FREE char *path = path_join(plan->bundle, "config.json");
    if (!(plan->config = config_load(path, error)))
        return false;
    if (!config_check(plan->config, error) || !process_read(plan->config, &plan->process, error) ||
        !find_root(plan, error))
        return fail_within(error, "config.json");
    plan->start.user = plan->process.user;
    read_pod(plan);
    if (!namespaces_check(plan->config, plan->pod, error) ||
        !check_annotations(plan->config, error))
        return false;
    return plan->is_pause || plan_container(plan, policy, error);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->bind_count; i++)
        policy_share_free(&plan->binds[i].share);
    for (size_t i = 0; i < plan->declared_count; i++)
        policy_share_free(&plan->declared[i]);
    free(plan->declared);
    free(plan->id);
    json_decref(plan->pause);
    free(plan->binds);
    free(plan->bundle);
    free(plan->root);
    json_decref(plan->config);
    json_decref(plan->bind_records);
    process_free(&plan->process);
    policy_free(&plan->policy);
    string_list_free(&plan->start.labels);
    string_list_free(&plan->start.reserved);
    buffer_free(&plan->filter);
    buffer_free(&plan->steps);
}
