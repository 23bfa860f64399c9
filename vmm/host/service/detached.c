#include "host/service/detached.h"

#include <signal.h>
#include <sys/param.h>

#include "lib/base/text.h"

/* More than can run at once, so one that has ended can always make room. */
enum { KEPT_MAX = SANDBOX_JOBS_MAX + 1 };

struct detached {
    struct detached *older;
    uint32_t job;
    struct command *command; /* until it has a result */
    json_t *result;
    struct output_tail tail;
};

static void forget(struct detached **link)
{
    struct detached *detached = *link;
    *link = detached->older;
    json_decref(detached->result);
    buffer_free(&detached->tail.bytes);
    free(detached);
}

void detached_add(struct service *service, struct command *command)
{
    size_t count = 0;
    struct detached **oldest_ended = NULL;
    for (struct detached **link = &service->detached; *link; link = &(*link)->older, count++)
        oldest_ended = (*link)->command ? oldest_ended : link;
    if (count >= KEPT_MAX && oldest_ended)
        forget(oldest_ended);
    struct detached *detached = heap_zeroed(sizeof *detached);
    *detached =
        (struct detached){.older = service->detached, .job = command->job.id, .command = command};
    command->job.tail = &detached->tail;
    service->detached = detached;
}

static struct detached *find(const struct service *service, json_int_t job)
{
    struct detached *detached = service->detached;
    while (detached && detached->job != job)
        detached = detached->older;
    return detached;
}

void detached_finish(struct service *service, const struct command *command, json_t *result)
{
    struct detached *detached = find(service, command->job.id);
    INVARIANT(detached);
    detached->command = NULL;
    detached->result = result;
}

void detached_forget_all(struct service *service)
{
    while (service->detached)
        forget(&service->detached);
}

static bool begin(struct session *session, const json_t *request, struct error *error)
{
    json_int_t job, number = 0, from = INT64_MAX;
    if (json_unpack((json_t *)request, "{sI s?I s?I}", "job", &job, "signal", &number, "from",
                    &from) < 0 ||
        number < 0 || number >= NSIG || from < 0)
        return session_malformed("job`, `signal` or `from", error);
    const struct detached *detached = find(session->service, job);
    if (!detached)
        return fail(error, "job %lld is not among this sandbox's latest %d detached commands", job,
                    SANDBOX_JOBS_MAX);
    if (detached->command && number == SIGKILL)
        command_cut_short(detached->command, outcome_of_stop(SIGKILL));
    else if (detached->command && number)
        command_signal(detached->command, (int)number);

    const struct output_tail *tail = &detached->tail;
    size_t size = MIN(tail->total - MIN(tail->total, (uint64_t)from), tail->bytes.length);
    AUTO_FREE char *hex = heap_zeroed(2 * size + 1);
    text_hex(hex, buffer_bytes(&tail->bytes) + tail->bytes.length - size, size);
    session_answer(session, json_pack("{ss sI sO*}", "output", hex, "total",
                                      (json_int_t)tail->total, "result", detached->result));
    return true;
}

const struct request_kind job_kind = {
    .name = "job", .keys = (const char *[]){"job", "signal", "from", NULL}, .begin = begin};
