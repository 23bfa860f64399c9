/* One connection through the gateway's dialling half, between a guest and a server that both follow
 * the input: ClientHellos, requests, responses and their bodies, cut anywhere. */
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "../policy_text.h"
#include "jailed/dial/arrival.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/http2.h"
#include "jailed/dial/scheduler.h"
#include "judge.h"
#include "lib/base/descriptor.h"

enum { STEPS_MAX = 32, TURNS_MAX = 64, SMALL_BUDGET = 1024 };

static const char policy[] =
    "[egress strict]\nhost = strict.test\nport = 80\naddress = 127.0.0.1\n"
    "method = GET\nmethod = POST\nprefix = /pub/\nwebsocket = yes\n"
    "[secret KEY]\nfrom = env:KEY\negress = strict\n"
    "[egress plain]\nhost = plain.test\nport = 80\nport = 22\n"
    "[egress small]\nhost = *.small.test\nport = 80\nport = 22\nsend = 1K\n"
    "[egress named]\nhost = plain.test\nprotocol = sni\n"
    "[egress brief]\nhost = *.small.test\nprotocol = sni\nsend = 1K\n"
    "[egress ended]\nhost = ended.test\nmethod = GET\n"
    "[egress rest]\npublic = yes\nport = 8080\nprotocol = http\n";
enum { STRICT, PLAIN, SMALL, NAMED, BRIEF };

static struct plan plan;
static struct scene {
    int guest;
    struct buffer for_guest, for_server, from_server;
} scene;

void fuzz_prepare(void)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct error error;
    put_network_policy(policy, &bytes);
    for (const char *rule = policy; (rule = strstr(rule, "[egress")); rule++) {
        buffer_put_u32(&bytes, false);
        buffer_put_u64(&bytes, 0);
        buffer_put_string(&bytes, "");
    }
    buffer_put_string(&bytes, SECRET);
    buffer_put_string(&bytes, "");
    buffer_put_u32(&bytes, 0);
    buffer_put_string(&bytes, "");
    buffer_add(&bytes, plan.authority_key, sizeof plan.authority_key);
    INVARIANT(plan_decode(cursor_of(&bytes), &plan) && scheduler_open(&error));
}

/* A turn that found nothing to do may yet have begun to watch a socket, so it takes two. */
static void settle(void)
{
    for (int turns = 0, idle = 0; turns < TURNS_MAX && idle < 2; turns++) {
        struct epoll_event events[2];
        int count = epoll_wait(scheduler_poller(), events, COUNT_OF(events), 0);
        for (int i = 0; i < count; i++) {
            struct side *side = events[i].data.ptr;
            side_take_events(side, events[i].events);
            scheduler_wake(side->owner);
        }
        bool is_busy = scheduler_run() <= clock_now();
        if (world.logged < world.issued) {
            uint64_t before = world.logged;
            world.logged = world.issued;
            scheduler_wake_ticketed(before);
            is_busy = true;
        } else {
            is_busy |= world_answer_lookup();
        }
        idle = is_busy || count > 0 ? 0 : idle + 1;
    }
}

/* Many times over, to reach the limits. */
static void send_piece(int fd, struct cursor *input)
{
    AUTO_BUFFER struct buffer bytes = {0};
    size_t copies = draw_u8(input);
    struct cursor piece = draw_piece(input);
    for (copies = copies < 0xf8 ? 1 : 4U << (copies - 0xf8); copies > 0 && bytes.length < 70000;
         copies--)
        buffer_add(&bytes, piece.bytes, piece.left);
    ssize_t sent = send(fd, buffer_bytes(&bytes), bytes.length, 0);
    if (fd == world.server && sent > 0)
        buffer_add(&scene.from_server, buffer_bytes(&bytes), (size_t)sent);
    /* The fuzzer finds the secret out, and a guest may send what it knows. */
    world.guest_knows_secret |= fd == scene.guest && memchr(piece.bytes, SECRET[0], piece.left);
}

static void listen_to_both(void)
{
    read_available(scene.guest, &scene.for_guest);
    if (world.server >= 0)
        read_available(world.server, &scene.for_server);
}

static void take_step(struct cursor *input)
{
    enum { GUEST_SENDS, SERVER_SENDS, BOTH_READ, GUEST_ENDS, SERVER_ENDS, WAIT, KINDS };
    uint8_t kind = draw_u8(input) % KINDS;
    int *fd = kind == GUEST_SENDS || kind == GUEST_ENDS ? &scene.guest : &world.server;
    if (kind == GUEST_SENDS || kind == SERVER_SENDS) {
        send_piece(*fd, input);
    } else if (kind == BOTH_READ) {
        listen_to_both();
    } else if (kind == WAIT) {
        let_time_pass(draw_u8(input) * SECOND);
        scheduler_run();
    } else {
        int how = draw_u8(input) % 4;
        if (how <= SHUT_RDWR)
            shutdown(*fd, how);
        else
            descriptor_close(fd);
    }
    settle();
}

static void judge(const struct dial_request *request)
{
    struct destination destination;
    struct refusal refusal;
    bool is_allowed = destination_decide(&destination, &plan, request, &refusal);
    int rule = destination.rule ? destination.rule->index : GATEWAY_NO_RULE;
    PROPERTY(world.open_count == 0, "what was opened is logged as closed");
    PROPERTY(is_allowed || world.issued == 0, "what is denied is not opened");
    struct cursor answered = cursor_of(&scene.from_server);
    struct expectation expected = {destination.host, rule == STRICT,
                                   cursor_holds(answered, " 101")};
    const char *tunnel = strstr(buffer_text(&scene.for_server), "\r\n\r\n");
    if (plan.network.proxy.host && rule != STRICT && tunnel) {
        MILESTONE("a proxy is asked");
        buffer_consume(&scene.for_server, (size_t)(tunnel + 4 - buffer_text(&scene.for_server)));
    }
    bool is_http2 =
        strncmp(buffer_text(&scene.for_server), HTTP2_FIRST_LINE, strlen(HTTP2_FIRST_LINE)) == 0;
    struct cursor sent = cursor_of(&scene.for_server);
    /* Its frames are the gateway's own. */
    PROPERTY((rule != SMALL && rule != BRIEF) || is_http2 ||
                 scene.for_server.length <= SMALL_BUDGET,
             "`send` holds");
    PROPERTY(rule != STRICT || world.guest_knows_secret || expected.may_have_switched ||
                 cursor_holds(answered, "application/") ||
                 !cursor_holds(cursor_of(&scene.for_guest), SECRET),
             "a secret does not come back");
    if (destination.protocol == PROTOCOL_HTTP && is_http2)
        judge_streams(sent, expected);
    else if (destination.protocol == PROTOCOL_HTTP)
        judge_requests(&scene.for_server, expected);
    else if (destination.protocol != PROTOCOL_TCP && sent.left > 0)
        judge_tls(sent, answered, destination.host);
}

void fuzz_one(struct cursor input)
{
    static const char *const names[] = {"strict.test", "plain.test", "a.small.test",
                                        "ended.test",  "other.test", ""};
    static const uint16_t ports[] = {80, 443, 22, 8080};
    struct dial_request request = {.id = 1};
    const char *name = DRAW_FROM(&input, names);
    snprintf(request.name, sizeof request.name, "%s", name);
    request.port = DRAW_FROM(&input, ports);
    uint8_t options = draw_u8(&input);
    world = (struct world){.server = -1, .failures = options % 4 == 3};
    static char proxy[] = "127.0.0.1";
    plan.network.proxy.host = options % 16 == 9 ? proxy : NULL;
    world.may_dial_loopback = plan.network.proxy.host || name == names[STRICT];
    world.addresses = draw_piece(&input);
    struct cursor first_address = world.addresses;
    request.address = cursor_u32(&first_address);
    for (size_t i = 0; i < plan.network.rule_count; i++)
        plan.rules[i].is_closed = options >> 4 == 0xf;

    int stream;
    make_socket_pair(SOCK_STREAM, &stream, &scene.guest);
    connection_begin(&plan, &request, stream);
    settle();
    for (int i = 0; i < STEPS_MAX && input.left > 0 && !input.failed; i++)
        take_step(&input);
    listen_to_both();
    connections_cut(NULL, "the sandbox ended");
    scheduler_run();
    for (size_t i = 0; i < plan.network.rule_count; i++)
        plan.rules[i].sent = 0;
    judge(&request);
    descriptor_close(&scene.guest);
    descriptor_close(&world.server);
    buffer_free(&scene.for_guest);
    buffer_free(&scene.for_server);
    buffer_free(&scene.from_server);
}
