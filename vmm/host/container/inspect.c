/* The verbs that only tell: state, list and features. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "host/container/config.h"
#include "host/container/mounts.h"
#include "host/container/verbs.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

/* Takes ownership of `value`. */
static bool print(json_t *value)
{
    json_auto_t *owned = value;
    json_dumpf(owned, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    return true;
}

bool wants_json(const struct arguments *arguments, bool *json, struct error *error)
{
    const char *format = arguments->format ?: "table";
    *json = strcmp(format, "json") == 0;
    return *json || strcmp(format, "table") == 0 ||
           fail(error, "--format %s is not known; write table or json", format);
}

bool verb_state(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    return container_open(&container, arguments->root, arguments->id, error) &&
           print(container_state(&container, container_status(&container)));
}

static void print_table(const json_t *states)
{
    int id_width = (int)strlen("ID");
    for (size_t i = 0; i < json_array_size(states); i++) {
        int length = (int)strlen(config_text(json_array_get(states, i), "id"));
        id_width = length > id_width ? length : id_width;
    }
    printf("%-*s  %-7s  %-8s  %-27s  %s\n", id_width, "ID", "PID", "STATUS", "CREATED", "BUNDLE");
    for (size_t i = 0; i < json_array_size(states); i++) {
        const json_t *state = json_array_get(states, i);
        const char *bundle = config_text(state, "bundle");
        AUTO_FREE char *shown = text_escape(bundle, strlen(bundle), ESCAPE_CONTROLS);
        printf("%-*s  %-7d  %-8s  %-27s  %s\n", id_width, config_text(state, "id"),
               (int)config_number(state, "pid"), config_text(state, "status"),
               config_text(state, "created"), shown);
    }
}

bool verb_list(struct arguments *arguments, struct error *error)
{
    AUTO_CLOSE int root = open(arguments->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list ids = {0};
    json_auto_t *states = json_array();
    bool json;
    if (root < 0 ? errno != ENOENT : !list_folder(root, &ids))
        return fail_errno(error, "cannot read %s", arguments->root);
    if (!wants_json(arguments, &json, error))
        return false;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_CONTAINER struct container container = NO_CONTAINER;
        if (!container_open(&container, arguments->root, ids.items[i], &(struct error){0}))
            continue;
        if (arguments->quiet)
            puts(container.id);
        json_array_append_new(states, container_state(&container, container_status(&container)));
    }
    if (!arguments->quiet && !json)
        print_table(states);
    return arguments->quiet || !json || print(json_incref(states));
}

bool verb_features(struct arguments *arguments, struct error *error)
{
    json_t *features =
        json_pack("{ss ss s[ssss] so s{ss} s[s]}", "ociVersionMin", "1.0.0", "ociVersionMax",
                  OCI_VERSION, "hooks", "prestart", "createRuntime", "poststart", "poststop",
                  "mountOptions", mounts_known_options(), "annotations", "dev.cordon.version",
                  CORDON_VERSION, "potentiallyUnsafeConfigAnnotations", POLICY_ANNOTATION);
    json_t *of_linux =
        json_pack("{s[ssssss] so s{sb sb sb sb sb}}", "namespaces", "cgroup", "ipc", "mount",
                  "network", "pid", "uts", "capabilities", process_capabilities(), "cgroup", "v1",
                  false, "v2", true, "systemd", true, "systemdUser", true, "rdma", false);
    static const char *const lacking[] = {"apparmor", "selinux", "intelRdt", "netDevices"};
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        json_object_set_new(of_linux, lacking[i], json_pack("{sb}", "enabled", false));
    json_object_set_new(of_linux, "seccomp", json_pack("{sb}", "enabled", true));
    json_object_set_new(features, "linux", of_linux);
    return print(features);
}
