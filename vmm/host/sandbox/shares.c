#include "host/sandbox/shares.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "host/sandbox/accepted.h"
#include "host/sandbox/firing.h"
#include "lib/base/descriptor.h"
#include "lib/formats/json.h"

#define FINISH_TIME_MAX (20 * SECOND)

enum { EVENTS_PER_TURN = 64, RECORDS_MAX = 1000, REFUSALS_KEPT = 10 };

static const struct {
    const char *name, *words;
} refusals[REFUSAL_COUNT] = {
    [REFUSED_PROTECTED] = {"protected",
                           "is read-only, as the host could run it; name it under `unprotect`"},
    [REFUSED_CREDENTIAL] =
        {"credential",
         "has what looks like a credential, and was not served; name it under `allow`"},
    [REFUSED_SETUID] =
        {"setuid", "cannot be setuid or setgid on the host; keep such a file outside the share"},
    [REFUSED_DEVICE] = {"device",
                        "cannot be a device on the host; keep such a file outside the share"},
    [REFUSED_SIZE] = {"size", "would take the share past its cap on bytes; raise `size`"},
    [REFUSED_ENTRIES] = {"entries",
                         "would take the share past its cap on entries; raise `entries`"},
};

static void lose(struct shares *shares)
{
    struct outcome death = outcome_of_death(&shares->server, helper_end(&shares->server));
    error_prepend(&death.reason, "the sandbox has lost its shares");
    ending_force(shares->tripwires->ending, death);
}

static void order(struct shares *shares, unsigned kind, const char *key)
{
    if (shares->server.pid > 0 && !shares_order(shares, kind, key, -1))
        lose(shares);
}

void shares_withdraw(struct shares *shares, struct served_share *served)
{
    served->users = 0;
    served->owes_totals = true;
    order(shares, SHARE_REMOVE, served->key);
}

static bool is_awaited(struct shares *shares, const struct served_share *served)
{
    bool awaits = served && tally_awaits(&shares->tripwires->tally, TRIGGER_READ, served->name);
    if (served && !awaits && !string_list_has(&shares->tripwires->unwatched, served->name))
        string_list_add(&shares->tripwires->unwatched, served->name);
    return awaits;
}

void shares_arm(struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        if (is_awaited(shares, &shares->served[i]))
            order(shares, SHARE_WATCH, shares->served[i].key);
}

static void hear_of_read(struct shares *shares, const struct served_share *served, const char *path)
{
    AUTO_FREE char *what = heap_format("the task read %s of [share %s]", path, served->name);
    memcpy(shares->asked_about, served->key, sizeof served->key);
    trip_record(shares->tripwires, "read",
                json_pack("{so so}", "share", json_text(served->name), "path", json_text(path)));
    trip_add(shares->tripwires, &(struct trip){TRIGGER_READ, served->name, what, -1, false});
}

static void hear_of_refusal(struct shares *shares, const struct served_share *served,
                            const struct share_event *event)
{
    AUTO_FREE char *words =
        heap_format("[share %s]: %s %s", served->name, *event->path ? event->path : "it",
                    refusals[event->refusal].words);
    json_auto_t *line = json_text(words);
    shares->refusals = shares->refusals ?: json_object();
    if (json_object_size(shares->refusals) < REFUSALS_KEPT)
        json_object_set(shares->refusals, json_string_value(line), line);
    if (shares->refusal_count++ >= RECORDS_MAX)
        return;
    trip_record(shares->tripwires, "share_refused",
                json_pack("{so so ss}", "share", json_text(served->name), "path",
                          json_text(event->path), "why", refusals[event->refusal].name));
    trip_tell(shares->tripwires, words);
}

static void hear_of_totals(struct shares *shares, struct served_share *served,
                           const struct share_event *event)
{
    trip_record(shares->tripwires, "share_total",
                json_pack("{so sI sI sI}", "share", json_text(served->name), "written",
                          (json_int_t)(event->written & INT64_MAX), "made",
                          (json_int_t)(event->made & INT64_MAX), "removed",
                          (json_int_t)(event->removed & INT64_MAX)));
    served->owes_totals = false;
    if (served->users == 0)
        *served = shares->served[--shares->count];
}

static bool hear(struct shares *shares)
{
    struct share_event event = {0};
    ssize_t size = recv(shares->server.control, &event, sizeof event - 1, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    event.key[sizeof event.key - 1] = event.path[sizeof event.path - 1] = '\0';
    struct served_share *served = size > 0 ? shares_find(shares, event.key) : NULL;
    if (!served || !is_accepted(FROM_SHARE, WHILE_SERVING, event.kind) ||
        event.refusal >= REFUSAL_COUNT || (event.kind == SHARE_TOTALS && !served->owes_totals) ||
        (event.kind == SHARE_READ && *shares->asked_about))
        lose(shares);
    else if (event.kind == SHARE_READ)
        hear_of_read(shares, served, event.path);
    else if (event.kind == SHARE_REFUSED)
        hear_of_refusal(shares, served, &event);
    else
        hear_of_totals(shares, served, &event);
    return shares->server.pid > 0;
}

void shares_watch(const struct shares *shares, struct turn *turn)
{
    turn_watch(turn, shares->server.control, POLLIN);
}

void shares_advance(struct shares *shares, const struct turn *turn)
{
    if (turn_ready(turn, shares->server.control, POLLIN))
        for (int count = 0; count < EVENTS_PER_TURN && hear(shares); count++)
            ;
}

void shares_answer(struct shares *shares)
{
    const struct tripwires *tripwires = shares->tripwires;
    if (!*shares->asked_about || tripwires->ending->is_forced ||
        !gateway_has_obeyed(tripwires->gateway))
        return;
    order(shares,
          is_awaited(shares, shares_find(shares, shares->asked_about)) ? SHARE_GO_ON : SHARE_IGNORE,
          shares->asked_about);
    *shares->asked_about = '\0';
}

void shares_finish(struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        if (shares->served[i].users > 0)
            shares_withdraw(shares, &shares->served[i]);
    for (int64_t deadline = deadline_after(FINISH_TIME_MAX);
         shares->count > 0 && shares->server.pid > 0 && clock_now() < deadline;) {
        TURN(turn);
        turn_wake_at(&turn, deadline);
        shares_watch(shares, &turn);
        turn_wait(&turn);
        shares_advance(shares, &turn);
    }
    helper_end(&shares->server);
    if (shares->refusal_count > RECORDS_MAX)
        trip_record(shares->tripwires, "flood",
                    json_pack("{ss sI}", "of", "share_refused", "count",
                              (json_int_t)(shares->refusal_count - RECORDS_MAX)));
}

void shares_summarise(const struct shares *shares, json_t *warnings)
{
    const char *key;
    json_t *line;
    json_object_foreach(shares->refusals, key, line) json_array_append(warnings, line);
}
