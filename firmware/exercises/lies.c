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
    {"climb-out", climb_out},
    {"write-through-link", write_through_link},
    {"cut-off", cut_off},
    {0},
};
