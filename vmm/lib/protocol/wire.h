/* The constants of the agent protocol, which docs/architecture.md describes. This header needs no
 * C library, so that firmware can speak the protocol too.
 *
 * A snapshot holds its agent, so what a released agent understands may be added to, but not
 * changed. */
#pragma once

#include <stdint.h>

enum {
    AGENT_PROTOCOL_VERSION = 1,

    VSOCK_HOST_CID = 2,
    VSOCK_GUEST_CID = 3,
    VSOCK_CONTROL_PORT = 1, /* the only port there is; it takes one connection, once */

    FRAME_DATA_MAX = 64 * 1024,          /* the largest frame that an agent may send */
    FRAME_REQUEST_MAX = 8 * 1024 * 1024, /* the largest that it must take: a long argument list */
    STREAM_WINDOW = 256 * 1024,          /* the credit that each stream starts with */
};

/* How the value of a variable begins that stands for a secret. */
#define PLACEHOLDER_PREFIX "cordon-secret-"

/* In a guest, the disks come in the order of the device list. */
#define GUEST_IMAGE_DISK "/dev/vda"
#define GUEST_WRITABLE_DISK "/dev/vdb"
#define GUEST_INPUT_DISK "/dev/vdc"

/* Little-endian, followed by `length` bytes. */
struct frame_header {
    uint32_t length;
    uint32_t job;
    uint32_t kind; /* the message in the low byte, the stream in the next */
};

enum message {
    /* From the agent. */
    MESSAGE_HELLO = 1, /* u32 version */
    MESSAGE_STARTED,
    MESSAGE_FINISHED, /* struct job_result; the last frame of its job */

    /* From the host, each to begin a job. */
    MESSAGE_SETUP,    /* struct setup_request; to a frozen agent, it says that it was restored */
    MESSAGE_EXEC,     /* struct exec_request */
    MESSAGE_PACK,     /* struct pack_request; the tree comes on the job's stdout */
    MESSAGE_UNPACK,   /* struct unpack_request; the tree goes to the job's stdin */
    MESSAGE_CONNECT,  /* u32 port; the job's stdin and stdout are the connection */
    MESSAGE_ASK_IDLE, /* exits 0 if no process of any job is left */
    MESSAGE_FREEZE, /* u32 whether to flush. It stops every command; once it has finished, the agent
                       sends nothing more */

    /* From the host. */
    MESSAGE_THAW,
    MESSAGE_CLOCK,    /* u64 wall clock */
    MESSAGE_SIGNAL,   /* u32 number */
    MESSAGE_RESIZE,   /* u32 rows, u32 columns */
    MESSAGE_KILL,     /* every process of the job */
    MESSAGE_KILL_ALL, /* every process but the agent */

    /* About one stream, in either direction. */
    MESSAGE_DATA,
    MESSAGE_END,
    MESSAGE_CREDIT, /* u32 bytes that the receiver has passed on */
    MESSAGE_REFUSE, /* the receiver's reader has gone */

    /* From the agent, about no job: a name, or "" for an address; and u32 how often. */
    MESSAGE_ATTEMPT,
};

enum stream { STREAM_STDIN, STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };

enum job_end {
    JOB_EXITED,
    JOB_SIGNALED,
    JOB_NOT_FOUND,
    JOB_CANNOT_EXECUTE,
    JOB_FAILED, /* the agent could not do what was asked */
};
