#include "host/control/copying.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "host/control/client.h"
#include "host/sandbox/copier.h"
#include "host/sandbox/outcome.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/exact.h"
#include "lib/policy/ceiling.h"
#include "lib/protocol/arrival.h"
#include "lib/protocol/tree_pack.h"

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

json_t *copy_in(struct copy *copy, struct error *error)
{
    AUTO_FREE char *source = realpath(copy->host_path, NULL);
    AUTO_FREE char *name = arrival_name_of(copy->host_path);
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

    struct hashing_packer hashing = {
        {writer, saw_content, saw_entry, error, NULL, NULL, false, false},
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
    struct helper copier;
    AUTO_CLOSE int writer = copier_start(&copier, plan, error);
    if (writer < 0)
        return NULL;
    int interruption = 0;
    bool asked = control_request(&copy->connection, copy->name, "copy_out", describe(copy), &writer,
                                 1, error);
    descriptor_close(&writer);
    json_auto_t *answer = asked ? await_answer(&copy->connection, &interruption) : NULL;
    if (!asked || interruption) {
        helper_end(&copier);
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

json_t *copy_out(struct copy *copy, struct error *error)
{
    STAGING(staging);
    struct landing landing = {0};
    AUTO_FREE char *name = arrival_name_of(copy->guest_path);
    struct copier_plan plan = {.job.is_item = true, .input_disk = -1, .extents = -1};
    if (!parse_size(copy->size ?: DEFAULT_SIZE, &plan.job.size_limit, error)) {
        error_prepend(error, "--size");
        return NULL;
    }
    if (!ceiling_read(CEILING_PATH, &plan.waivers, error) ||
        !arrival_open(copy->host_path, name, true, &staging, &landing, error))
        return NULL;
    plan.target = staging.folder;
    json_auto_t *answer = receive(copy, &plan, error);
    return answer && arrival_check(copy->host_path, &staging, error) &&
                   copier_land(plan.waivers, &landing, &staging, error)
               ? json_incref(answer)
               : NULL;
}
