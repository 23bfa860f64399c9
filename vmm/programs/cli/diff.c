#include <string.h>
#include <unistd.h>

#include "host/checkpoints/checkpoint.h"
#include "host/control/client.h"
#include "host/control/connection.h"
#include "host/control/registry.h"
#include "host/launch/lasting.h"
#include "host/launch/options.h"
#include "host/launch/snapshots.h"
#include "host/snapshot/file.h"
#include "host/snapshot/reading.h"
#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/formats/snapshot.h"
#include "lib/jail/helper.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/policy.h"
#include "lib/policy/reading.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "programs/flags/flags.h"
#include "tools/changes/examining.h"
#include "tools/emulate/paths.h"

static struct {
    bool patch, tar;
    const char *against;
} values;

static const struct flag flags[] = {
    {0, "against", "TAG", "Compare with this checkpoint, not with the start", FLAG_VALUE,
     &values.against},
    {0, "patch", NULL, "Print a patch of the text files", FLAG_SWITCH, &values.patch},
    {0, "tar", NULL, "Print the changes as an image's layer", FLAG_SWITCH, &values.tar},
    JSON_FLAG,
    {0},
};

struct revival {
    char *name;
    bool runs;
    struct snapshot flushed;
};

static void revival_end(struct revival *revival)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    if (revival->runs) {
        json_decref(control_ask(&connection, revival->name, "stop", NULL, &(struct error){0}));
        json_decref(connection_await(&connection));
    }
    free(revival->name);
    snapshot_free(&revival->flushed);
}
#define REVIVAL(name) \
    __attribute__((cleanup(revival_end))) struct revival name = {.flushed = NO_SNAPSHOT}

/* A saved machine's last writes are only in its memory. So its kernel runs once more to write them
 * out, with its task frozen, and with at most a link that leads nowhere. Returns what to examine.
 */
static const struct snapshot *revive(struct revival *revival, struct snapshot *saved)
{
    AUTO_POLICY struct policy policy = policy_default();
    revival->name = registry_invent_name("diff");
    struct start_options start = {.name = revival->name, .snapshot = saved, .stays_frozen = true};
    struct launch launch;
    struct error error;
    string_list_add(&start.labels, "purpose=diff");
    buffer_add_text(&policy.file.text,
                    saved->has_network ? "[link nowhere]\nname = examined\n" : "");
    revival->runs =
        policy_parse(&policy, &error) && launch_adopt_snapshot(&policy, saved, &error) &&
        service_launch(&launch, &policy, &start, true, &error) && service_await(&launch) == 0;
    json_auto_t *answer =
        revival->runs ? launch_take_snapshot(revival->name, json_pack("{sb}", "disk_only", true),
                                             &revival->flushed, &error)
                      : NULL;
    if (!answer || !json_is_true(json_object_get(saved->history, "flushes")))
        say("its machine did not write out what it had in memory, so its last changes may be "
            "missing");
    return answer ? &revival->flushed : saved;
}

static bool print_changes(const struct snapshot *subject, const char *logged_by,
                          struct error *error)
{
    const char *form = values.tar ? "tar" : values.patch ? "patch" : "list";
    AUTO_SNAPSHOT struct snapshot earlier = NO_SNAPSHOT;
    REVIVAL(revival);
    if (values.against && !checkpoint_read(&earlier, logged_by, values.against, NULL, error))
        return false;
    if (values.against && strcmp(earlier.run_id, subject->run_id) != 0)
        return fail(error,
                    "the checkpoint %s is of an earlier sandbox named %s; name one of this one's",
                    values.against, logged_by);
    int earlier_disk = values.against ? revive(&revival, &earlier)->parts[PART_SCRATCH] : -1;
    json_auto_t *changes = examine(&(struct examination){subject, earlier_disk, form}, error);
    if (!changes)
        return false;
    json_t *summary = changes_summarise(changes);
    json_object_set_new(summary, "against", json_text(values.against));
    if (logged_by)
        control_tell(logged_by, "diff", json_pack("{sO}", "summary", summary), error);
    json_decref(summary);
    if (options.json)
        return print_json(json_pack("{si sO}", "format", 1, "changes", changes), error);
    if (!values.tar && !values.patch)
        changes_print(changes);
    return print_flush(error);
}

static bool diff_sandbox(const char *name, struct error *error)
{
    AUTO_SNAPSHOT struct snapshot subject = NO_SNAPSHOT;
    json_auto_t *answer =
        launch_take_snapshot(name, json_pack("{sb}", "disk_only", true), &subject, error);
    return answer && print_changes(&subject, name, error);
}

static bool diff_snapshot(const char *path, struct error *error)
{
    AUTO_SNAPSHOT struct snapshot saved = NO_SNAPSHOT;
    REVIVAL(revival);
    struct waivers waivers;
    if (values.against)
        return fail(error,
                    "--against is for a sandbox that runs; restore the snapshot, or leave it out");
    return ceiling_read(CEILING_PATH, &waivers, error) &&
           snapshot_read(&saved, path, waivers, error) &&
           print_changes(revive(&revival, &saved), revival.runs ? revival.name : NULL, error);
}

static bool diff_main(struct invocation *invocation, struct error *error)
{
    const char *subject = invocation->operands.items[0];
    bool is_file = strchr(subject, '/') || snapshot_is_at(subject);
    if (values.patch + values.tar + options.json > 1)
        return fail(error, "--patch, --tar and --json each take stdout; give one");
    if (values.tar && isatty(STDOUT_FILENO))
        return fail(error, "stdout is a terminal; send the tar stream to a file, or pipe it");
    if (invocation->emulate)
        return (!is_file || emulated_path_is_visible(subject, error)) &&
               forward_to_emulated_host(invocation, false, false, error);
    return is_file ? diff_snapshot(subject, error) : diff_sandbox(subject, error);
}

const struct command_spec diff_command = {
    .name = "diff",
    .usage = "[FLAGS] NAME",
    .summary =
        "List what a sandbox or a snapshot has changed on its disk, as a fresh guest reads it",
    .notes = "In place of NAME you can give a snapshot's file.",
    .flags = flags,
    .operands = {1, 1},
    .run = diff_main,
};
