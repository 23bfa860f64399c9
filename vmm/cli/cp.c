#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/janitor.h"
#include "base/path.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/options.h"
#include "control/client.h"
#include "control/exact.h"
#include "control/registry.h"
#include "emulate/paths.h"
#include "policy/ceiling.h"
#include "protocol/landing.h"
#include "protocol/tree_pack.h"
#include "supervisor/copier.h"
#include "supervisor/left_out.h"

#define DEFAULT_SIZE "16G"

struct copy {
    const char *owner, *size;
    bool json;
    char *name;
    char *guest_path;
    const char *host_path;
    struct connection connection;
    struct copyout_report report;
};

static const struct flag flags[] = {
    {'u', "owner", "USER[:GROUP]", "Who owns what is copied in (default: the image's user)",
     FLAG_VALUE, offsetof(struct copy, owner)},
    {0, "size", "SIZE", "The most to copy out (default: " DEFAULT_SIZE ")", FLAG_VALUE,
     offsetof(struct copy, size)},
    {0, "json", NULL, "Print what was copied, as JSON", FLAG_SWITCH, offsetof(struct copy, json)},
    {0},
};

struct hashing_packer {
    struct tree_packer packer;
    struct copyout_report *report;
    struct hasher content, tree;
};

static void saw_content(struct tree_packer *packer, const void *bytes, size_t size)
{
    hasher_add(&((struct hashing_packer *)packer)->content, bytes, size);
}

static void saw_entry(struct tree_packer *packer, const struct tree_entry *entry)
{
    struct hashing_packer *hashing = (struct hashing_packer *)packer;
    struct digest content = hasher_finish(&hashing->content);
    hashing->content = hasher_start();
    if (!S_ISREG(entry->mode) && !S_ISLNK(entry->mode) && !S_ISDIR(entry->mode)) {
        copyout_leave_out(hashing->report, entry->path, LEFT_OUT_SPECIAL);
        return;
    }
    hasher_add_entry(&hashing->tree, entry->mode, S_ISDIR(entry->mode) ? NULL : &content,
                     entry->path);
    hashing->report->files += !S_ISDIR(entry->mode);
    hashing->report->bytes += entry->size;
}

static json_t *describe(const struct copy *copy)
{
    AUTO_FREE char *host_path = path_resolve(copy->host_path);
    return json_pack("{so so}", "path", exact_json(copy->guest_path), "host_path",
                     exact_json(host_path ?: copy->host_path));
}

static json_t *copy_in(struct copy *copy, struct error *error)
{
    AUTO_FREE char *source = realpath(copy->host_path, NULL);
    AUTO_FREE char *name = landing_name_of(copy->host_path);
    int ends[2];
    if (!source || pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot read %s", copy->host_path);
        return NULL;
    }
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    json_t *fields = describe(copy);
    json_object_update_new(
        fields, json_pack("{so so}", "name", exact_json(name), "owner", exact_json(copy->owner)));
    if (!control_request(&copy->connection, copy->name, "copy_in", fields, &reader, 1, error))
        return NULL;
    descriptor_close(&reader);

    struct hashing_packer hashing = {{writer, saw_content, saw_entry, error, NULL, false},
                                     &copy->report,
                                     hasher_start(),
                                     hasher_start()};
    bool sent = tree_pack(&hashing.packer, TREE_PLACE(source), TREE_ITEM) && tree_write_end(writer);
    /* If the guest stopped reading, it is the one that knows why. */
    bool own_failure = !sent && errno != EPIPE;
    copy->report.digest = hasher_finish(&hashing.tree);
    descriptor_close(&writer);
    json_auto_t *answer = connection_await(&copy->connection);
    return own_failure ? NULL : control_check(json_incref(answer), copy->name, error);
}

/* NULL if a signal or the supervisor's end comes first. */
static json_t *await_answer(struct connection *connection, int *interruption)
{
    AUTO_CLOSE int signals = signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, 0});
    json_t *answer;
    while (!(answer = connection_receive(connection)) && !connection->closed &&
           !(*interruption = signals_next(signals))) {
        TURN(turn);
        connection_watch(connection, &turn);
        turn_watch(&turn, signals, POLLIN);
        turn_wait(&turn);
        connection_advance(connection, &turn);
    }
    return answer;
}

static json_t *receive(struct copy *copy, struct copier_plan *plan, struct error *error)
{
    struct copier copier;
    AUTO_CLOSE int writer = copier_start(&copier, plan, error);
    if (writer < 0)
        return NULL;
    int interruption = 0;
    bool asked = control_request(&copy->connection, copy->name, "copy_out", describe(copy), &writer,
                                 1, error);
    descriptor_close(&writer);
    json_auto_t *answer = asked ? await_answer(&copy->connection, &interruption) : NULL;
    if (!asked || interruption) {
        helper_end(&copier.helper);
        if (interruption)
            *error = outcome_of_stop(interruption).reason;
        return NULL;
    }
    copier_finish(&copier, &copy->report);
    /* When the helper gives up, the guest's copy fails too, and the other way round. */
    if (copy->report.complete ||
        (copy->report.cut_off && !json_is_true(json_object_get(answer, "ok"))))
        return control_check(json_incref(answer), copy->name, error);
    *error = copy->report.error;
    return NULL;
}

static json_t *copy_out(struct copy *copy, struct error *error)
{
    AUTO_JANITOR struct janitor janitor = NO_JANITOR;
    AUTO_LANDING struct landing landing = NO_LANDING;
    AUTO_FREE char *name = landing_name_of(copy->guest_path);
    struct copier_plan plan = {.job.is_item = true, .input_disk = -1, .extents = -1};
    if (!parse_size(copy->size ?: DEFAULT_SIZE, &plan.job.size_limit, error)) {
        error_prepend(error, "--size");
        return NULL;
    }
    if (!ceiling_read(CEILING_PATH, &plan.waivers, error) ||
        !landing_open(&landing, copy->host_path, error))
        return NULL;
    janitor = janitor_start(landing.staging);
    plan.target = landing.folder;
    json_auto_t *answer = receive(copy, &plan, error);
    return answer && landing_commit(&landing, name, false, error) ? json_incref(answer) : NULL;
}

static bool conclude(const struct copy *copy, const json_t *answer, struct error *error)
{
    const struct copyout_report *report = &copy->report;
    json_auto_t *left_out = left_out_json(report, true), *lines = json_array();
    left_out_explain(left_out, report->skipped, "", lines);
    for (size_t i = 0; i < json_array_size(lines); i++)
        say("%s", json_string_value(json_array_get(lines, i)));
    json_auto_t *content = json_pack("{sO ss sI sI}", "job", json_object_get(answer, "job"),
                                     "sha256", report->digest.hex, "files",
                                     (json_int_t)report->files, "bytes", (json_int_t)report->bytes);
    /* The copy is good even if its sandbox has ended since, and so cannot log its hash. */
    control_tell(copy->name, "record", json_incref(content), error);
    json_object_set_new(content, "skipped", json_integer((json_int_t)report->skipped));
    json_object_set(content, "left_out", left_out);
    return !copy->json || print_json(json_incref(content), error);
}

/* As in Docker, a path that begins with a dot or a slash is the host's, whatever colons it has. */
static bool names_sandbox(const char *operand)
{
    return operand[0] != '.' && operand[strcspn(operand, ":/")] == ':';
}

static bool take_operands(struct copy *copy, const char *source, const char *destination,
                          struct error *error)
{
    bool inward = names_sandbox(destination);
    if (inward == names_sandbox(source))
        return fail(error, "one side must be NAME:PATH, and the other a path on the host; begin a "
                           "host path that has a colon with ./");
    const char *inside = inward ? destination : source;
    copy->host_path = inward ? source : destination;
    copy->name = heap_format("%.*s", (int)strcspn(inside, ":"), inside);
    inside += strlen(copy->name) + 1;
    copy->guest_path = path_join("/", inside);
    if (!*inside || !*copy->host_path)
        return fail(error,
                    "a path is empty; write NAME:/ for the guest's root, or . for this folder");
    if (strcmp(copy->host_path, "-") == 0)
        return fail(error, "cp takes no stream; use `cordon exec -i NAME -- tar` or `cat`");
    if (inward ? copy->size : copy->owner)
        return fail(error, "--owner is for copying in, and --size for copying out; leave it out");
    return registry_check_name(copy->name, error);
}

static int copy_here_or_there(const struct invocation *invocation, struct copy *copy, bool inward)
{
    struct error error;
    if (invocation->emulate)
        return (inward ? emulated_path_is_visible : emulated_path_lasts)(copy->host_path, &error)
                   ? run_in_emulated_host(invocation)
                   : refuse(&error);
    json_auto_t *answer = (inward ? copy_in : copy_out)(copy, &error);
    return answer && conclude(copy, answer, &error) ? 0 : refuse(&error);
}

static int cp_main(const struct invocation *invocation)
{
    struct copy copy = {.connection = NO_CONNECTION};
    AUTO_STRINGS struct string_list operands = {0};
    struct error error;
    int status = flags_parse(&cp_command, invocation, &copy, &operands, &error) &&
                         take_operands(&copy, operands.items[0], operands.items[1], &error)
                     ? copy_here_or_there(invocation, &copy, copy.host_path == operands.items[0])
                     : refuse(&error);
    connection_close(&copy.connection);
    free(copy.name);
    free(copy.guest_path);
    return status;
}

const struct command_spec cp_command = {
    .name = "cp",
    .usage = "[FLAGS] NAME:PATH HOST-PATH | HOST-PATH NAME:PATH",
    .summary = "Copy a file or a folder out of a sandbox, or into one",
    .flags = flags,
    .operands = {2, 2},
    .run = cp_main,
};
