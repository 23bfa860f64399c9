#include "agent.h"

#include <string.h>

#include "platform.h"
#include "vsock.h"

static uint32_t job;
static uint8_t output[16384];
static size_t output_size;

void agent_send(enum message message, enum stream stream, const void *body, size_t size)
{
    struct frame_header header = {(uint32_t)size, job, message | stream << 8};
    vsock_write(&header, sizeof header);
    if (size > 0)
        vsock_write(body, size);
}

void agent_flush(void)
{
    if (output_size > 0)
        agent_send(MESSAGE_DATA, STREAM_STDOUT, output, output_size);
    output_size = 0;
}

void print_bytes(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (output_size == sizeof output)
            agent_flush();
        output[output_size++] = ((const uint8_t *)bytes)[i];
    }
}

void print(const char *text)
{
    print_bytes(text, strlen(text));
}

void print_number(uint64_t number)
{
    if (number >= 10)
        print_number(number / 10);
    print_bytes(&"0123456789"[number % 10], 1);
}

void print_u32(uint32_t value)
{
    print_bytes(&value, sizeof value);
}

void agent_finish(enum job_end end, uint32_t code, const char *reason)
{
    agent_flush();
    print_u32(end);
    print_u32(code);
    print_u32(0);
    print_u32((uint32_t)strlen(reason));
    print_bytes(reason, strlen(reason) + 1);
    agent_send(MESSAGE_FINISHED, 0, output, output_size);
    output_size = 0;
}

void agent_main(void)
{
    enum { FIRST_WORD_AT = 8 }; /* after the count of words and its own length */
    static char body[32768];
    vsock_connect();
    agent_send(MESSAGE_HELLO, 0, &(uint32_t){AGENT_PROTOCOL_VERSION}, sizeof(uint32_t));
    for (;;) {
        struct frame_header header;
        vsock_read(&header, sizeof header);
        if (header.length > sizeof body)
            platform_reset();
        vsock_read(body, header.length);
        if (header.kind != MESSAGE_SETUP && header.kind != MESSAGE_EXEC &&
            header.kind != MESSAGE_PACK)
            continue;
        job = header.job;
        if (header.kind == MESSAGE_PACK)
            program_pack();
        agent_finish(JOB_EXITED,
                     header.kind == MESSAGE_EXEC ? (uint32_t)program_run(body + FIRST_WORD_AT) : 0,
                     "");
    }
}
