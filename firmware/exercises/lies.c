/* A hostile agent. */
#include <sys/stat.h>

#include "exercises/exercise.h"
#include "vsock.h"

static void (*tree)(void);

static void overrun_credit(void)
{
    static uint8_t data[FRAME_DATA_MAX];
    for (;;)
        agent_send(MESSAGE_DATA, STREAM_STDOUT, data, sizeof data);
}

static void send_huge_frame(void)
{
    vsock_write(&(struct frame_header){UINT32_MAX, 0, MESSAGE_DATA}, sizeof(struct frame_header));
}

static void fail_with_escapes(void)
{
    agent_finish(JOB_FAILED, 0, "first\ncordon: forged \033[2J\xc2\x9b line");
    platform_hang();
}

static void greet_again(void)
{
    agent_send(MESSAGE_HELLO, 0, &(uint32_t){AGENT_PROTOCOL_VERSION}, sizeof(uint32_t));
}

static void finish_another_job(void)
{
    vsock_write(&(struct frame_header){0, UINT32_MAX, MESSAGE_FINISHED},
                sizeof(struct frame_header));
}

static void exit_as_the_host_would(void)
{
    agent_finish(JOB_EXITED, 123, "a tripwire stopped the task");
    platform_hang();
}

static void exit_out_of_range(void)
{
    agent_finish(JOB_EXITED, 256, "");
}

static void give_false_credit(void)
{
    agent_send(MESSAGE_CREDIT, STREAM_STDIN, &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
}

static void give_an_order(void)
{
    agent_send(MESSAGE_CONNECT, 0, &(uint32_t){7}, sizeof(uint32_t));
}

static void flood_attempts(void)
{
    static struct {
        struct frame_header header;
        uint32_t length;
        char name[8];
        uint32_t count;
    } frames[2048];
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++)
        frames[i] = (typeof(*frames)){
            {sizeof *frames - sizeof frames->header, 0, MESSAGE_ATTEMPT},
            sizeof frames->name - 1,
            {(char)('a' + i % 26), (char)('a' + i / 26 % 26), '.', 't', 'e', 's', 't'},
            UINT32_MAX};
    for (;;)
        vsock_write(frames, sizeof frames);
}

static void flood_empty_frames(void)
{
    for (;;)
        agent_send(MESSAGE_DATA, STREAM_STDOUT, NULL, 0);
}

/* Firmware never turns interrupts on. Unlike a halted vCPU, this one never leaves its guest. */
static void spin(void)
{
    agent_send(MESSAGE_DATA, STREAM_STDOUT, "up\n", 3);
    for (;;)
        platform_relax();
}

static void print_entry(uint32_t mode, const char *path, const char *content, uint32_t size)
{
    enum { FIXED_FIELDS = 28 };
    const uint32_t fields[] = {
        FIXED_FIELDS + (uint32_t)strlen(path) + 1, mode, 0, size, 0, 0, 0, (uint32_t)strlen(path)};
    print_bytes(fields, sizeof fields);
    print_bytes(path, strlen(path) + 1);
    print(content);
}

static void print_file(const char *path, const char *content)
{
    print_entry(S_IFREG | 0644, path, content, (uint32_t)strlen(content));
}

static void tree_climbing_out(void)
{
    print_file("../escaped", "x");
    print_u32(0);
}

static void tree_through_link(void)
{
    print_entry(S_IFLNK | 0777, "link", "..", 2);
    print_file("link/escaped", "x");
    print_u32(0);
}

static void tree_cut_off(void)
{
    print_file("a-whole", "whole");
    print_entry(S_IFREG | 0644, "b-cut", "only this", 1000);
}

static void tree_stalling(void)
{
    tree_cut_off();
    agent_flush();
    platform_hang();
}

static void stall(void)
{
    tree = tree_stalling;
}

static void climb_out(void)
{
    tree = tree_climbing_out;
}

static void write_through_link(void)
{
    tree = tree_through_link;
}

static void cut_off(void)
{
    tree = tree_cut_off;
}

void program_pack(void)
{
    if (tree)
        tree();
}

const struct exercise lie_exercises[] = {
    {"overrun-credit", overrun_credit},
    {"send-huge-frame", send_huge_frame},
    {"fail-with-escapes", fail_with_escapes},
    {"greet-again", greet_again},
    {"finish-another-job", finish_another_job},
    {"exit-as-the-host-would", exit_as_the_host_would},
    {"exit-out-of-range", exit_out_of_range},
    {"give-false-credit", give_false_credit},
    {"give-an-order", give_an_order},
    {"flood-attempts", flood_attempts},
    {"flood-empty-frames", flood_empty_frames},
    {"spin", spin},
    {"stall", stall},
    {"climb-out", climb_out},
    {"write-through-link", write_through_link},
    {"cut-off", cut_off},
    {0},
};
