/* A supervisor's loop, between an agent, a monitor, a gateway and clients of the control socket
 * that all follow the input. Each time that the loop would wait, one of them takes a step. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../policy_text.h"
#include "host/launch/planning.h"
#include "host/sandbox/devices.h"
#include "host/service/serve.h"
#include "lib/base/descriptor.h"
#include "lib/jail/spawn.h"
#include "tools/report/chain.h"

enum { STEPS_MAX = 64, CLIENTS = 3, LAST_TURNS_MAX = 32, OUTPUT_LIMIT = 300 << 10 };

static const char policy_text[] =
    "[limits]\noutput = 300K\ntime = 10m\n[expose site]\nport = 80\n[egress a]\nhost = a.test\n"
    "[tripwire many]\nwhen = denied\ncount = 1000\ndo = kill\n";
static struct policy policy;
static int folder, doorbell[2];
static uint8_t filler[FRAME_DATA_MAX];

static struct scene {
    struct cursor input;
    int steps, last_turns;
    int agent, monitor, console, arriving, halves[HALF_COUNT];
    struct client {
        int control, streams;
        struct buffer answer;
        size_t output;
        bool is_exec;
    } clients[CLIENTS];
} scene;

STAND_IN(int, accept4, int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    recv(listener, &(char){0}, 1, 0);
    return descriptor_take(&scene.arriving);
}

/* No process has this id, so that whatever is done to it is harmless. */
static struct helper play_helper(const char *program, int *other_end)
{
    struct helper helper = {program, INT_MAX, .testimony = -1};
    make_socket_pair(SOCK_SEQPACKET, &helper.control, other_end);
    return helper;
}

STAND_IN(bool, helper_start, struct helper *helper, const struct helper_spec *spec,
         struct error *error)
{
    const int *devices = spec->fds + MONITOR_FD_FIRST_DEVICE - MONITOR_FD_KVM;
    *helper = play_helper(spec->program, &scene.monitor);
    scene.console = dup(devices[SLOT_CONSOLE]);
    scene.agent = dup(devices[SLOT_VSOCK]);
    return true;
}

static struct client *draw_client(struct cursor *input)
{
    return &DRAW_FROM(input, scene.clients);
}

static void read_streams(struct client *client)
{
    AUTO_BUFFER struct buffer bytes = {0};
    read_available(client->streams, &bytes);
    client->output += bytes.length;
}

static void judge_result(const json_t *result)
{
    const char *outcome = json_string_value(json_object_get(result, "outcome"));
    PROPERTY(outcome && json_is_integer(json_object_get(result, "exit_code")), "there is a result");
    if (json_array_size(json_object_get(result, "denials")) > 0)
        MILESTONE("the gateway is heard");
    if (strcmp(outcome, "exited") == 0)
        MILESTONE("a command exits");
    if (strstr(json_string_value(json_object_get(result, "reason")) ?: "", "had credit for"))
        MILESTONE("an agent that floods is cut off");
    PROPERTY(json_string_length(json_object_get(result, "reason")) > 0 ||
                 (strcmp(outcome, "error") != 0 && strcmp(outcome, "guest_crash") != 0),
             "a failure has a reason");
}

static void leave(struct client *client)
{
    read_streams(client);
    read_available(client->control, &client->answer);
    PROPERTY(!client->is_exec || client->output <= OUTPUT_LIMIT, "`output` holds");
    if (client->answer.length > 0) {
        json_auto_t *answer = json_loads(buffer_text(&client->answer), 0, NULL);
        PROPERTY(json_is_true(json_object_get(answer, "ok")) ||
                     json_string_length(json_object_get(answer, "error")) > 0,
                 "a request gets one answer, which is a success or says why not");
        if (json_object_get(answer, "result"))
            judge_result(json_object_get(answer, "result"));
    }
    descriptor_close(&client->control);
    descriptor_close(&client->streams);
    buffer_free(&client->answer);
    *client = (struct client){.control = -1, .streams = -1};
}

/* Every descriptor that comes with the request is one socket. */
static void client_asks(struct cursor *input)
{
    struct client *client = draw_client(input);
    size_t count = draw_u8(input) % (CONTROL_FDS_MAX + 2);
    struct cursor line = draw_line(input);
    leave(client);
    descriptor_close(&scene.arriving);
    make_socket_pair(SOCK_STREAM, &scene.arriving, &client->control);
    AUTO_CLOSE int given = -1;
    make_socket_pair(SOCK_STREAM, &given, &client->streams);
    /* So that the last one's output can pile up before it reaches the limit. */
    if (client == &scene.clients[CLIENTS - 1])
        setsockopt(given, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    client->is_exec = count == STREAM_COUNT;

    _Alignas(struct cmsghdr) char control[CMSG_SPACE((CONTROL_FDS_MAX + 2) * sizeof given)] = {0};
    *(struct cmsghdr *)control =
        (struct cmsghdr){CMSG_LEN(count * sizeof given), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < count; i++)
        memcpy(control + CMSG_LEN(i * sizeof given), &given, sizeof given);
    struct iovec parts[] = {{(void *)line.bytes, line.left}, {"\n", 1}};
    sendmsg(client->control,
            &(struct msghdr){.msg_iov = parts,
                             .msg_iovlen = COUNT_OF(parts),
                             .msg_control = control,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof given) : 0},
            0);
    send(doorbell[1], "", 1, 0);
}

static void client_says_more(struct cursor *input)
{
    int control = draw_client(input)->control;
    struct cursor line = draw_line(input);
    send(control, line.bytes, line.left, 0);
    send(control, "\n", 1, 0);
}

static void client_writes(struct cursor *input)
{
    int streams = draw_client(input)->streams;
    size_t size = draw_u16(input);
    if (size > 0)
        send(streams, filler, size, 0);
    else
        shutdown(streams, SHUT_WR);
}

static void client_reads(struct cursor *input)
{
    read_streams(draw_client(input));
}

static void client_drops_streams(struct cursor *input)
{
    descriptor_close(&draw_client(input)->streams);
}

static void client_leaves(struct cursor *input)
{
    leave(draw_client(input));
}

static void send_frame(struct cursor *input, bool is_filler)
{
    struct frame_header header = {.job = draw_u8(input)};
    header.kind = draw_u16(input);
    struct cursor body = is_filler ? cursor_over(filler, draw_u16(input) + 1U) : draw_piece(input);
    header.length = (uint32_t)body.left;
    send(scene.agent, &header, sizeof header, 0);
    send(scene.agent, body.bytes, body.left, 0);
}

static void agent_sends_frame(struct cursor *input)
{
    send_frame(input, false);
}

static void agent_sends_much(struct cursor *input)
{
    send_frame(input, true);
}

static void agent_sends_bytes(struct cursor *input)
{
    struct cursor bytes = draw_piece(input);
    send(scene.agent, bytes.bytes, bytes.left, 0);
}

static void agent_reads(struct cursor *input)
{
    AUTO_BUFFER struct buffer bytes = {0};
    read_available(scene.agent, &bytes);
}

static void kernel_logs(struct cursor *input)
{
    struct cursor bytes = draw_piece(input);
    for (int copies = draw_u8(input) % 32; copies >= 0; copies--)
        write_all(scene.console, bytes.bytes, bytes.left);
}

/* A guest may have taken it over. */
static void monitor_reports(struct cursor *input)
{
    struct monitor_report report = {0};
    struct cursor bytes = draw_piece(input);
    cursor_copy(&bytes, &report, MIN(bytes.left, sizeof report));
    send(scene.monitor, &report, sizeof report, 0);
}

/* A guest or a server may have taken either half over. */
static void gateway_tells(struct cursor *input)
{
    struct gateway_event event = {0};
    int half = DRAW_FROM(input, scene.halves);
    struct cursor head = draw_piece(input), text = draw_piece(input);
    cursor_copy(&head, &event, MIN(head.left, sizeof event));
    cursor_copy(&text, event.text, MIN(text.left, sizeof event.text));
    send(half, &event, sizeof event, 0);
}

static void time_passes(struct cursor *input)
{
    let_time_pass(draw_u8(input) * SECOND);
}

static void take_step(void)
{
    static void (*const steps[])(struct cursor *) = {
        client_asks,   client_says_more,  client_writes,    client_reads,      client_drops_streams,
        client_leaves, agent_sends_frame, agent_sends_much, agent_sends_bytes, agent_reads,
        kernel_logs,   monitor_reports,   time_passes,      gateway_tells,
    };
    if (scene.input.left > 0 && !scene.input.failed && scene.steps++ < STEPS_MAX) {
        DRAW_FROM(&scene.input, steps)(&scene.input);
        return;
    }
    PROPERTY(++scene.last_turns < LAST_TURNS_MAX, "a sandbox ends once its agent has gone");
    if (scene.last_turns > 2) {
        descriptor_close(&scene.agent);
        let_time_pass(30 * SECOND);
    }
}

static void set_up(struct service *service)
{
    struct run *run = &service->run;
    struct sandbox_plan *plan = &run->plan;
    struct error error;
    *plan = sandbox_plan_new(&policy, &(struct start_options){.name = "box"});
    plan->lineage = json_null();
    plan->gateway.frames = dup(folder);
    for (size_t i = 0; i < HALF_COUNT; i++)
        plan->gateway.halves[i] = play_helper("a half", &scene.halves[i]);
    unlink("audit");
    INVARIANT(journal_open(&service->journal, folder) &&
              audit_log_open(&plan->audit, "audit", &error));
    run->warnings = json_array();
    run->sandbox = sandbox_open(plan, NULL);
    struct vm_files files = {-1, &plan->kernel, -1, -1, -1, -1, -1, -1, -1};
    INVARIANT(
        sandbox_start_vm(run->sandbox, &plan->machine, &files, (struct vm_duties){0}, &error));
    sandbox_enter(run->sandbox, PHASE_RUNNING);
    for (size_t i = 0; i < CLIENTS; i++)
        scene.clients[i] = (struct client){.control = -1, .streams = -1};
}

static void check_log(void)
{
    AUDIT_READER(reader);
    CHAIN(chain);
    struct error error;
    INVARIANT(audit_reader_open(&reader, "audit", &error));
    for (const struct audit_line *line; (line = audit_reader_next(&reader));)
        PROPERTY(!chain_add(&chain, line), "every record of the audit log is sound");
    PROPERTY(chain_has_ended(&chain), "the audit log has its end");
}

void fuzz_prepare(void)
{
    struct error error;
    folder = open(enter_own_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    make_socket_pair(SOCK_STREAM, &doorbell[0], &doorbell[1]);
    PROPERTY(policy_from(cursor_over(policy_text, strlen(policy_text)), &policy, &error),
             error.message);
    instead_of_waiting = take_step;
}

void fuzz_one(struct cursor input)
{
    struct service service = {.kinds = usual_kinds, .entry = folder, .listener = doorbell[0]};
    scene = (struct scene){.input = input, .arriving = -1};
    set_up(&service);
    service_serve(&service);
    run_finish(&service.run);
    json_auto_t *result = run_result(&service.run);
    judge_result(result);
    run_close(&service.run);
    service_answer_stops(&service, result);
    check_log();

    /* The process would end here. */
    for (struct session *session; (session = service.sessions); free(session)) {
        service.sessions = session->next;
        connection_close(&session->connection);
    }
    for (size_t i = 0; i < CLIENTS; i++)
        leave(&scene.clients[i]);
    while (recv(doorbell[0], &(char){0}, 1, 0) > 0)
        ;
    struct journal *journal = &service.journal;
    int *const ends[] = {&scene.agent,    &scene.monitor,    &scene.console,
                         &scene.arriving, &scene.halves[0],  &scene.halves[1],
                         &journal->file,  &journal->pipe[0], &journal->pipe[1]};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        descriptor_close(ends[i]);
}
