/* cordon-dockerfile reads a Dockerfile, or a part of its context, from inside a jail. */
#include <sys/resource.h>
#include <time.h>

#include "jailed/dockerfile/context.h"
#include "jailed/dockerfile/stages.h"
#include "lib/base/descriptor.h"
#include "lib/formats/json.h"
#include "lib/jail/jail.h"

enum { MEMORY_MAX = 1 << 30, PLANNING_SECONDS_MAX = 20 };

static void lower_limit(__rlimit_resource_t kind, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(kind, &limit) == 0 && limit.rlim_cur > most)
        setrlimit(kind, &(struct rlimit){most, most});
}

static bool confine(enum planner_job *job, struct error *error)
{
    struct waivers waivers;
    if (!helper_receive_job(job, sizeof *job, &waivers, error))
        return false;
    json_use_checked_heap();
    json_object_seed(0);
    tzset();
    lower_limit(RLIMIT_AS, MEMORY_MAX);
    if (*job == PLANNER_PLAN)
        lower_limit(RLIMIT_CPU, PLANNING_SECONDS_MAX);
    return jail_enter(waivers,
                      (struct rights){MAY_READ, *job == PLANNER_PACK ? PLANNER_FD_CONTEXT : -1,
                                      .derived = -1},
                      error) &&
           jail_seal(&dockerfile_filter, error);
}

static bool work(enum planner_job job, struct buffer *done, char **needed, struct error *error)
{
    struct build_plan plan = {0};
    AUTO_BUFFER struct buffer encoded = {0}, text = {0};
    if (!read_to_end(PLANNER_FD_REQUEST, SIZE_MAX, &encoded) ||
        !read_to_end(PLANNER_FD_TEXT, SIZE_MAX, &text))
        return fail_errno(error, "cannot read the request");
    json_auto_t *request = json_loads(buffer_text(&encoded), 0, NULL);
    if (job == PLANNER_PACK)
        return context_pack(&text, request, done, error);
    if (!plan_dockerfile(&text, request, &plan, needed, error))
        return false;
    build_plan_encode(&plan, done);
    return true;
}

int main(void)
{
    enum planner_job job;
    struct buffer answer = {0};
    struct error error = {""};
    char *needed = NULL;
    buffer_put_u32(&answer, PLANNER_DONE);
    if (!confine(&job, &error) || !work(job, &answer, &needed, &error)) {
        answer.length = 0;
        buffer_put_u32(&answer, needed ? PLANNER_NEEDS_IMAGE : PLANNER_FAILED);
        buffer_put_string(&answer, needed ?: error.message);
    }
    _Exit(!write_all(PLANNER_FD_ANSWER, buffer_bytes(&answer), answer.length));
}
