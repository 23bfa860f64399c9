#include "supervisor/gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/descriptor.h"
#include "supervisor/caps.h"

#define FINISH_TIME_MAX (20 * SECOND)

/* So that a flood cannot keep the supervisor from its deadlines. */
enum { EVENTS_PER_TURN = 64 };
/* More than a socket holds. */
enum { EVENTS_WAITING_MAX = 1024 };

static const char *const half_names[] = {
    [HALF_PACKETS] = "cordon-gateway-packets", [HALF_DIAL] = "cordon-gateway-dial"};

/* What the halves have sent by now is still read, and logged. */
void gateway_fail(struct gateway *gateway, struct outcome failure)
{
    gateway_cut_links(gateway);
    for (size_t i = 0; i < HALF_COUNT; i++)
        if (gateway->halves[i].pid > 0)
            kill(gateway->halves[i].pid, SIGKILL);
    if (!gateway->failed ||
        (failure.kind == OUTCOME_TRIPWIRE && gateway->failure.kind != OUTCOME_TRIPWIRE))
        gateway->failure = failure;
    gateway->failed = true;
}

static void fail_with(struct gateway *gateway, const struct error *error)
{
    gateway_fail(gateway, outcome_of_host(OUTCOME_ERROR, "%s", error->message));
}

static bool send_order(const struct helper *half, struct gateway_order order)
{
    return send(half->control, &order, sizeof order, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof order;
}

void gateway_order(struct gateway *gateway, struct gateway_order order)
{
    gateway->answered = false;
    gateway->unanswered++;
    if (!send_order(&gateway->halves[HALF_DIAL], order))
        fail_with(gateway, &(struct error){"the gateway takes no orders"});
}

bool gateway_has_obeyed(const struct gateway *gateway)
{
    return gateway->unanswered == 0 || gateway->failed || gateway->halves[HALF_DIAL].pid == 0;
}

void gateway_seal_rule(struct gateway *gateway, size_t rule)
{
    bool was_sealed = gateway->sealed >> rule & 1;
    gateway->sealed |= UINT64_C(1) << rule;
    gateway->rules[rule].closed = true;
    if (!was_sealed && !gateway->failed && !gateway->finishing)
        gateway_order(gateway, (struct gateway_order){ORDER_CLOSE_RULE, (int32_t)rule, 0});
}

bool gateway_keep_links(struct gateway *gateway, const struct membership *membership,
                        struct error *error)
{
    for (; gateway->link_count < membership->peer_count; gateway->link_count++) {
        int copy = fcntl(membership->peers[gateway->link_count].socket, F_DUPFD_CLOEXEC, 0);
        if (copy < 0)
            return fail_errno(error, "cannot prepare the gateway");
        gateway->links[gateway->link_count] = copy;
    }
    return true;
}

void gateway_cut_links(struct gateway *gateway)
{
    while (gateway->link_count > 0) {
        int *link = &gateway->links[--gateway->link_count];
        shutdown(*link, SHUT_RDWR);
        descriptor_close(link);
    }
}

/* The packet half reads a guest's frames, so it is not believed about what only the other can know.
 */
static bool is_sound(const struct gateway *gateway, enum gateway_half half,
                     struct gateway_event *event)
{
    event->host[sizeof event->host - 1] = event->address[sizeof event->address - 1] = '\0';
    event->method[sizeof event->method - 1] = event->text[sizeof event->text - 1] = '\0';
    event->path[sizeof event->path - 1] = '\0';
    bool has_rule = event->rule >= 0 && (size_t)event->rule < gateway->network->rule_count;
    if (event->denial >= DENIAL_COUNT || (!has_rule && event->rule != GATEWAY_NO_RULE))
        return false;
    switch (event->kind) {
    case GATEWAY_READY:
        return gateway->awaited[half];
    case GATEWAY_FAILED:
    case GATEWAY_DENIED:
        return true;
    case GATEWAY_LOOKUP:
    case GATEWAY_LINK_FLOW:
    case GATEWAY_LINK_TOTAL:
        return half == HALF_PACKETS;
    case GATEWAY_MISUSE:
        return half == HALF_DIAL && event->secret < gateway->network->secret_count;
    case GATEWAY_RULE_STATE:
        return half == HALF_DIAL && has_rule;
    default:
        return half == HALF_DIAL && event->kind < GATEWAY_EVENT_KINDS;
    }
}

static void hear(struct gateway *gateway, enum gateway_half half, struct gateway_event *event)
{
    struct error error;
    if (!is_sound(gateway, half, event)) {
        gateway_fail(gateway, outcome_of_host(OUTCOME_ERROR, "%s sent an event that makes no sense",
                                              half_names[half]));
    } else if (event->kind == GATEWAY_READY) {
        gateway->awaited[half] = false;
        if (half == HALF_DIAL && event->text[0])
            gateway->ca = heap_string(event->text);
    } else if (event->kind == GATEWAY_FAILED) {
        gateway_fail(gateway, outcome_of_host(OUTCOME_ERROR, "%s", event->text));
    } else if (event->kind == GATEWAY_RULE_STATE) {
        gateway->rules[event->rule].sent = event->sent;
        gateway->unanswered -= gateway->unanswered > 0;
        gateway->answered = gateway->unanswered == 0;
    } else if (!traffic_record(&gateway->traffic, event, &error)) {
        fail_with(gateway, &error);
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
    int status = helper_end(&gateway->halves[half]);
    const struct helper *other = &gateway->halves[half == HALF_DIAL ? HALF_PACKETS : HALF_DIAL];
    if (gateway->finishing || (status == 0 && other->pid > 0))
        return;
    struct outcome death = outcome_of_death(&gateway->halves[half], half_names[half], status);
    error_prepend(&death.reason, "the sandbox has lost its gateway");
    gateway_fail(gateway, death);
}

static void read_events(struct gateway *gateway, enum gateway_half half, int most)
{
    struct helper *helper = &gateway->halves[half];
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
    turn_watch(turn, gateway->halves[HALF_PACKETS].control, POLLIN);
    turn_watch(turn, gateway->halves[HALF_DIAL].control,
               gateway->ticket ? POLLIN | POLLOUT : POLLIN);
    traffic_watch(&gateway->traffic, turn);
}

void gateway_advance(struct gateway *gateway, const struct turn *turn)
{
    struct error error;
    if (!gateway->network)
        return;
    for (enum gateway_half half = HALF_COUNT; half-- > 0;)
        if (turn_ready(turn, gateway->halves[half].control, POLLIN))
            read_events(gateway, half, EVENTS_PER_TURN);
    /* A denial that came before a connection may close its rule, and must be heard first. */
    if (gateway->ticket)
        read_events(gateway, HALF_PACKETS, EVENTS_WAITING_MAX);
    if (!traffic_flush(&gateway->traffic, false, &error) ||
        !audit_log_check(gateway->traffic.audit, &error))
        fail_with(gateway, &error);
    if (gateway->ticket &&
        (gateway->failed || gateway->finishing ||
         send_order(&gateway->halves[HALF_DIAL],
                    (struct gateway_order){.kind = ORDER_LOGGED, .ticket = gateway->ticket})))
        gateway->ticket = 0;
}

void gateway_finish(struct gateway *gateway)
{
    if (!gateway->network)
        return;
    gateway->finishing = true;
    for (size_t i = 0; i < HALF_COUNT; i++)
        send_order(&gateway->halves[i], (struct gateway_order){.kind = ORDER_FINISH});
    int64_t deadline = deadline_after(FINISH_TIME_MAX);
    while ((gateway->halves[HALF_PACKETS].pid || gateway->halves[HALF_DIAL].pid) &&
           clock_now() < deadline) {
        TURN(turn);
        turn_wake_at(&turn, deadline);
        gateway_watch(gateway, &turn);
        turn_wait(&turn);
        gateway_advance(gateway, &turn);
    }
    struct error error;
    for (size_t i = 0; i < HALF_COUNT; i++)
        helper_end(&gateway->halves[i]);
    gateway_cut_links(gateway);
    if (!traffic_flush(&gateway->traffic, true, &error))
        fail_with(gateway, &error);
}

void gateway_close(struct gateway *gateway)
{
    for (size_t i = 0; i < HALF_COUNT; i++)
        helper_end(&gateway->halves[i]);
    gateway_cut_links(gateway);
    descriptor_close(&gateway->frames);
    traffic_close(&gateway->traffic);
    free(gateway->ca);
    free(gateway->rules);
}
