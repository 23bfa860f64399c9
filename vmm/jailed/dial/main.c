/* cordon-gateway-dial: decides each connection of one sandbox, and makes those that are allowed. It
 * is the only helper on the host's network, and never sees a frame. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jailed/dial/arrival.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/host.h"
#include "jailed/dial/other_half.h"
#include "jailed/dial/report.h"
#include "jailed/dial/resolver.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tape.h"
#include "jailed/dial/tls.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/jail/jail.h"

enum { PLAN_SIZE_MAX = 64 << 20, EVENTS_MAX = 64, REQUESTS_PER_TURN = 32, HEAP_SLACK = 4 << 20 };

/* What the poller's events carry when they do not point to a side. */
enum source { FROM_SUPERVISOR, FROM_OTHER_HALF, FROM_RESOLVER, SOURCE_COUNT };

static struct plan plan;

static bool read_plan(struct error *error)
{
    AUTO_CLOSE int file = GATEWAY_FD_PLAN;
    AUTO_BUFFER struct buffer bytes = {0};
    if (lseek(file, 0, SEEK_SET) < 0 || !read_to_end(file, PLAN_SIZE_MAX, &bytes))
        return fail_errno(error, "cannot read the gateway's plan");
    return plan_decode(cursor_over(buffer_bytes(&bytes), bytes.length), &plan) ||
           fail(error, "Cordon's programs are from different builds; run `make`");
}

static bool watch(int operation, int fd, enum source source, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u64 = source};
    return epoll_ctl(scheduler_poller(), operation, fd, &event) == 0;
}

static bool prepare_loop(bool is_elsewhere, struct error *error)
{
    raise_descriptor_limit();
    /* Queues are freed whenever they are empty, which must not cost a system call each time. */
    mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
    int resolver = resolver_open(is_elsewhere, error);
    if (resolver < 0 || !scheduler_open(error))
        return false;
    return (watch(EPOLL_CTL_ADD, HELPER_FD_CONTROL, FROM_SUPERVISOR, EPOLLIN) &&
            watch(EPOLL_CTL_ADD, GATEWAY_FD_OTHER_HALF, FROM_OTHER_HALF, EPOLLIN) &&
            watch(EPOLL_CTL_ADD, resolver, FROM_RESOLVER, EPOLLIN)) ||
           fail_errno(error, "cannot watch the gateway's sockets");
}

static _Noreturn void finish(void)
{
    connections_cut(NULL, "the sandbox ended");
    other_half_finish();
    _exit(0);
}

static void obey(const struct gateway_order *order)
{
    if (order->kind == ORDER_FINISH)
        finish();
    if (order->kind == ORDER_LOGGED) {
        scheduler_wake_ticketed(report_set_logged(order->ticket));
        return;
    }
    INVARIANT(order->rule >= 0 && (size_t)order->rule < plan.network.rule_count);
    struct live_rule *rule = &plan.rules[order->rule];
    if (order->kind != ORDER_TELL_RULE)
        rule->is_closed = order->kind == ORDER_CLOSE_RULE;
    if (order->kind == ORDER_CLOSE_RULE)
        connections_cut(rule, "its rule was closed");
    report(&(struct gateway_event){
        .kind = GATEWAY_RULE_STATE, .rule = rule->index, .sent = rule->sent});
}

static void take_orders(void)
{
    struct gateway_order order;
    ssize_t size;
    while ((size = recv(HELPER_FD_CONTROL, &order, sizeof order, MSG_DONTWAIT)) == sizeof order)
        obey(&order);
    if (size >= 0 || errno != EAGAIN)
        finish();
}

static void take_requests(void)
{
    for (int i = 0; i < REQUESTS_PER_TURN; i++) {
        struct dial_request request;
        int stream;
        enum arrival arrival = other_half_receive(&request, &stream);
        if (arrival == ARRIVAL_END)
            finish();
        if (arrival == ARRIVAL_NONE)
            return;
        connection_begin(&plan, &request, stream);
    }
}

static void wait_until(int64_t deadline, bool ready[SOURCE_COUNT])
{
    int64_t wait = deadline - clock_now();
    int milliseconds = deadline == NEVER ? -1 : wait <= 0 ? 0 : (int)(wait / MILLISECOND + 1);
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_pwait(scheduler_poller(), events, EVENTS_MAX, milliseconds, NULL);
    for (int i = 0; i < count; i++) {
        if (events[i].data.u64 < SOURCE_COUNT) {
            ready[events[i].data.u64] = events[i].events & ~(uint32_t)EPOLLOUT;
        } else {
            struct side *side = events[i].data.ptr;
            side_take_events(side, events[i].events);
            scheduler_wake(side->owner);
        }
    }
}

static _Noreturn void serve(void)
{
    for (uint32_t watched = EPOLLIN;;) {
        int64_t deadline = scheduler_run();
        int64_t lookup_deadline = resolver_deadline();
        uint32_t wanted = other_half_flush();
        if (wanted != watched)
            watch(EPOLL_CTL_MOD, GATEWAY_FD_OTHER_HALF, FROM_OTHER_HALF, watched = wanted);

        bool ready[SOURCE_COUNT] = {0};
        wait_until(deadline < lookup_deadline ? deadline : lookup_deadline, ready);
        if (ready[FROM_SUPERVISOR])
            take_orders();
        if (ready[FROM_OTHER_HALF])
            take_requests();
        if (ready[FROM_RESOLVER] || clock_now() >= lookup_deadline)
            resolver_work();
    }
}

int main(void)
{
    static struct gateway_event first = {.kind = GATEWAY_READY, .rule = GATEWAY_NO_RULE};
    static const struct sock_fprog *const filters[] = {[RECORDING_NONE] = &dial_filter,
                                                       [RECORDING_MADE] = &recording_dial_filter,
                                                       [RECORDING_REPLAYED] =
                                                           &replaying_dial_filter};
    struct dial_job job;
    struct waivers waivers;
    struct error error;
    prctl(PR_SET_DUMPABLE,
          0); /* the plan has the secrets, and is read before the jail is entered */
    tzset();  /* or the first date in a recording would open a file */
    if (helper_receive_job(&job, sizeof job, &waivers, &error) && read_plan(&error) &&
        tls_prepare(&plan, first.text, &error) && host_survey(job.is_elsewhere, &error) &&
        prepare_loop(job.is_elsewhere, &error) &&
        jail_enter(waivers,
                   (struct rights){.folder = -1,
                                   .derived = -1,
                                   .connects = job.recording_mode != RECORDING_REPLAYED},
                   &error) &&
        jail_seal(filters[job.recording_mode], &error) && tapes_open(job.recording_mode, &error)) {
        report(&first);
        serve();
    }
    first.kind = GATEWAY_FAILED;
    snprintf(first.text, sizeof first.text, "%s", error.message);
    report(&first);
    return STATUS_FAILED;
}
