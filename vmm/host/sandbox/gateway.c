#include "host/sandbox/gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "host/sandbox/accepted.h"
#include "lib/base/descriptor.h"

#define FINISH_TIME_MAX (20 * SECOND)

/* So that a flood cannot keep the supervisor from its deadlines. */
enum { EVENTS_PER_TURN = 64 };
/* More than a socket holds. */
enum { EVENTS_WAITING_MAX = 1024 };

void gateway_open(struct gateway *gateway, struct gateway_parts *parts,
                  const struct network_policy *network, struct audit_log *audit,
                  struct ending *ending)
{
    *gateway = (struct gateway){.parts = *parts, .ending = ending};
    *parts = NO_GATEWAY_PARTS;
    for (size_t i = 0; i < HALF_COUNT; i++)
        gateway->awaited[i] = gateway->parts.halves[i].control >= 0;
    if (gateway->parts.frames < 0)
        return;
    gateway->network = network;
    gateway->traffic = traffic_open(network, audit);
}

void gateway_kill(struct gateway *gateway)
{
    gateway_cut_links(gateway);
    for (size_t i = 0; i < HALF_COUNT; i++)
        if (gateway->parts.halves[i].pid > 0)
            kill(gateway->parts.halves[i].pid, SIGKILL);
    gateway->is_killed = true;
}

void gateway_fail(struct gateway *gateway, const struct error *error)
{
    gateway_kill(gateway);
    ending_force(gateway->ending, outcome_of_error(error));
}

static bool send_order(const struct helper *half, struct gateway_order order)
{
    return send(half->control, &order, sizeof order, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof order;
}

void gateway_order(struct gateway *gateway, struct gateway_order order)
{
    gateway->answered = false;
    gateway->unanswered++;
    if (!send_order(&gateway->parts.halves[HALF_DIAL], order))
        gateway_fail(gateway, &(struct error){"the gateway takes no orders"});
}

bool gateway_has_obeyed(const struct gateway *gateway)
{
    return gateway->unanswered == 0 || gateway->is_killed ||
           gateway->parts.halves[HALF_DIAL].pid == 0;
}

void gateway_seal_rule(struct gateway *gateway, size_t rule)
{
    bool was_sealed = gateway->parts.sealed >> rule & 1;
    gateway->parts.sealed |= UINT64_C(1) << rule;
    gateway->parts.rules[rule].closed = true;
    if (!was_sealed && !gateway->is_killed && !gateway->finishing)
        gateway_order(gateway, (struct gateway_order){ORDER_CLOSE_RULE, (int32_t)rule, 0});
}

void gateway_cut_links(struct gateway *gateway)
{
    while (gateway->parts.link_count > 0) {
        int *link = &gateway->parts.links[--gateway->parts.link_count];
        shutdown(*link, SHUT_RDWR);
        descriptor_close(link);
    }
}

static bool is_sound(const struct gateway *gateway, enum gateway_half half,
                     struct gateway_event *event)
{
    event->host[sizeof event->host - 1] = event->address[sizeof event->address - 1] = '\0';
    event->method[sizeof event->method - 1] = event->text[sizeof event->text - 1] = '\0';
    event->path[sizeof event->path - 1] = '\0';
    bool has_rule = event->rule >= 0 && (size_t)event->rule < gateway->network->rule_count;
    return is_accepted(half == HALF_DIAL ? FROM_DIAL : FROM_PACKETS,
                       gateway->awaited[half] ? WHILE_STARTING : WHILE_SERVING, event->kind) &&
           event->denial < DENIAL_COUNT &&
           (has_rule || (event->rule == GATEWAY_NO_RULE && event->kind != GATEWAY_RULE_STATE)) &&
           (event->kind != GATEWAY_MISUSE || event->secret < gateway->network->secret_count);
}

static void hear(struct gateway *gateway, enum gateway_half half, struct gateway_event *event)
{
    struct error error;
    if (!is_sound(gateway, half, event)) {
        error_set(&error, "%s sent an event that makes no sense",
                  gateway->parts.halves[half].program);
        gateway_fail(gateway, &error);
    } else if (event->kind == GATEWAY_READY) {
        gateway->awaited[half] = false;
        if (half == HALF_DIAL && event->text[0])
            gateway->ca = heap_string(event->text);
    } else if (event->kind == GATEWAY_FAILED) {
        error_set(&error, "%s", *event->text ? event->text : "the gateway gave no reason");
        gateway_fail(gateway, &error);
    } else if (event->kind == GATEWAY_RULE_STATE) {
        gateway->parts.rules[event->rule].sent = event->sent;
        gateway->unanswered -= gateway->unanswered > 0;
        gateway->answered = gateway->unanswered == 0;
    } else if (!traffic_record(&gateway->traffic, event, &error)) {
        gateway_fail(gateway, &error);
    } else {
        gateway->listener(gateway->context, event);
        if (half == HALF_DIAL && event->ticket)
            gateway->ticket = event->ticket;
    }
}

/* Each half leaves in good order once the other has gone, and it is the other's end that says why.
 */
static void bury(struct gateway *gateway, enum gateway_half half)
{
    int status = helper_end(&gateway->parts.halves[half]);
    const struct helper *other =
        &gateway->parts.halves[half == HALF_DIAL ? HALF_PACKETS : HALF_DIAL];
    if (gateway->finishing || (status == 0 && other->pid > 0))
        return;
    struct outcome death = outcome_of_death(&gateway->parts.halves[half], status);
    error_prepend(&death.reason, "the sandbox has lost its gateway");
    gateway_kill(gateway);
    ending_force(gateway->ending, death);
}

static void read_events(struct gateway *gateway, enum gateway_half half, int most)
{
    struct helper *helper = &gateway->parts.halves[half];
    for (int count = 0; count < most && helper->pid > 0; count++) {
        struct gateway_event event = {0};
        ssize_t size = recv(helper->control, &event, sizeof event, MSG_DONTWAIT);
        /* A half that leaves orders unread gives this once, before what it had sent. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size <= 0) {
            bury(gateway, half);
            return;
        }
        hear(gateway, half, &event);
    }
}

void gateway_watch(struct gateway *gateway, struct turn *turn)
{
    if (!gateway->network)
        return;
    turn_watch(turn, gateway->parts.halves[HALF_PACKETS].control, POLLIN);
    turn_watch(turn, gateway->parts.halves[HALF_DIAL].control,
               gateway->ticket ? POLLIN | POLLOUT : POLLIN);
    traffic_watch(&gateway->traffic, turn);
}

void gateway_advance(struct gateway *gateway, const struct turn *turn)
{
    struct error error;
    if (!gateway->network)
        return;
    for (enum gateway_half half = HALF_COUNT; half-- > 0;)
        if (turn_ready(turn, gateway->parts.halves[half].control, POLLIN))
            read_events(gateway, half, EVENTS_PER_TURN);
    /* A denial that came before a connection may close its rule, and must be heard first. */
    if (gateway->ticket)
        read_events(gateway, HALF_PACKETS, EVENTS_WAITING_MAX);
    if (!traffic_flush(&gateway->traffic, false, &error) ||
        !audit_log_check(gateway->traffic.audit, &error))
        gateway_fail(gateway, &error);
    if (gateway->ticket &&
        (gateway->ending->is_forced || gateway->finishing ||
         send_order(&gateway->parts.halves[HALF_DIAL],
                    (struct gateway_order){.kind = ORDER_LOGGED, .ticket = gateway->ticket})))
        gateway->ticket = 0;
}

void gateway_finish(struct gateway *gateway)
{
    if (!gateway->network)
        return;
    gateway->finishing = true;
    for (size_t i = 0; i < HALF_COUNT; i++)
        send_order(&gateway->parts.halves[i], (struct gateway_order){.kind = ORDER_FINISH});
    int64_t deadline = deadline_after(FINISH_TIME_MAX);
    while ((gateway->parts.halves[HALF_PACKETS].pid || gateway->parts.halves[HALF_DIAL].pid) &&
           clock_now() < deadline) {
        TURN(turn);
        turn_wake_at(&turn, deadline);
        gateway_watch(gateway, &turn);
        turn_wait(&turn);
        gateway_advance(gateway, &turn);
    }
    struct error error;
    for (size_t i = 0; i < HALF_COUNT; i++)
        helper_end(&gateway->parts.halves[i]);
    gateway_cut_links(gateway);
    if (!traffic_flush(&gateway->traffic, true, &error))
        gateway_fail(gateway, &error);
}

void gateway_close(struct gateway *gateway)
{
    for (size_t i = 0; i < HALF_COUNT; i++)
        helper_end(&gateway->parts.halves[i]);
    gateway_cut_links(gateway);
    descriptor_close(&gateway->parts.frames);
    traffic_close(&gateway->traffic);
    free(gateway->ca);
}
