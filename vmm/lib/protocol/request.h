/* The bodies of the agent protocol's messages. A decoded string points into its frame; a decoded
 * list belongs to the caller. An empty string stands for "not given". */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/protocol/network.h"
#include "lib/protocol/wire.h"

/* A folder at the top of the input disk, named by its index, holds each input under this name
 * followed by the same index. */
#define INPUT_ENTRY_PREFIX ".cordon-input-"

/* Where a guest keeps its gateway's CA: alone, and after the image's own certificates. */
#define GUEST_CA_FILE "/etc/cordon/ca.pem"
#define GUEST_CA_BUNDLE "/etc/cordon/ca-bundle.pem"

enum { SETUP_INPUTS_MAX = 64 };

struct setup_input {
    const char *path;
    const char *owner;
};

struct setup_share {
    const char *path;
    const char *owner;
    bool is_writable;
};

enum disk_use {
    DISK_THROWN_AWAY,
    DISK_KEPT_CURRENT, /* so that outputs can be salvaged from it */
    DISK_SALVAGED, /* it is another guest's, and is only read; only the inputs' paths are given */
};

struct setup_request {
    int64_t wall_clock;
    uint8_t seed[32];
    const char *user; /* who owns the output folders */
    uint32_t input_count;
    struct setup_input inputs[SETUP_INPUTS_MAX];
    struct string_list output_folders;
    uint32_t address; /* on its network; 0 if it has none */
    const char *ca;   /* a certificate to trust, as PEM; and any more for an image that has none */
    /* The rest is sent only if one of the next two is set, as the agent of Cordon 0.1 refuses it.
     * With no name, the guest's name and its files are left to a container engine. */
    enum disk_use disk_use;
    const char *hostname;
    uint32_t named_address; /* what that name resolves to */
    uint32_t fixed_count;
    struct fixed_address fixed[FIXED_ADDRESSES_MAX];

    /* The rest is sent only to a machine with that device, whose agent therefore knows of it. A
     * share's key is its index. */
    bool has_share_device;
    uint32_t share_count;
    struct setup_share shares[SETUP_INPUTS_MAX];
};

struct terminal_size {
    uint32_t rows;
    uint32_t columns;
};

enum container_role {
    CONTAINER_NONE,
    CONTAINER_FIRST, /* STARTED says that it is ready, and SIGCONT lets it execute its program */
    CONTAINER_JOINS,
    CONTAINER_SERVICE, /* a plain command but for being PID 1; see lib/protocol/service.h */
};

static inline bool role_is_containers(enum container_role role)
{
    return role == CONTAINER_FIRST || role == CONTAINER_JOINS;
}

/* A command's folder is made if it is missing, unless it ends so. The agent in a snapshot of Cordon
 * 0.1 takes no new field, and finds the same folder by that path. */
#define FOLDER_MUST_BE_THERE "/./."

/* For a container's command, SIGNAL may have a second u32: whether it is for all of the container.
 */
struct exec_request {
    struct string_list arguments;
    struct string_list environment;
    const char *folder;
    const char *user;
    uint32_t umask;
    bool forward_stdin;
    uint32_t terminal_streams;  /* a bit for each stream that is on the job's terminal */
    bool terminal_untranslated; /* the terminal at the far end turns LF into CR LF itself */
    struct terminal_size size;
    /* These two are sent only with a role. `user` has no part in a container's command. */
    enum container_role role;
    struct cursor container; /* lib/protocol/container.h, or lib/protocol/service.h */
};

struct pack_request {
    const char *path;
    /* The index of an input, whose untouched files are then listed without content; or this: */
#define PACK_EVERYTHING UINT32_MAX
/* Or this, for two trees: the image's folder, with the content only of what has changed and of
 * git's rules; and then the guest's against that. */
#define PACK_AGAINST_IMAGE (UINT32_MAX - 1)
    uint32_t against_input;
    enum pack_form {
        PACK_AS_CONTENT,
        PACK_AS_ITEM, /* see TREE_ITEM */
    } form;
};

struct unpack_request {
    const char *path;
    const char *name; /* as for landing_commit */
    const char *owner;
};

struct job_result {
    enum job_end end;
    uint32_t code; /* the exit code or the signal */
    uint32_t oom_kills;
    struct error reason;
};

void setup_request_encode(const struct setup_request *request, struct buffer *body);
bool setup_request_decode(struct cursor *body, struct setup_request *request);
void exec_request_encode(const struct exec_request *request, struct buffer *body);
bool exec_request_decode(struct cursor *body, struct exec_request *request);
void exec_request_free(struct exec_request *request);
void pack_request_encode(const struct pack_request *request, struct buffer *body);
bool pack_request_decode(struct cursor *body, struct pack_request *request);
void unpack_request_encode(const struct unpack_request *request, struct buffer *body);
bool unpack_request_decode(struct cursor *body, struct unpack_request *request);
void job_result_encode(const struct job_result *result, struct buffer *body);
bool job_result_decode(struct cursor *body, struct job_result *result);
/* The status that a shell would give. */
int job_result_status(const struct job_result *result);

/* The terminal's output travels as stdout if stdout is on it, else as stderr. */
static inline enum stream terminal_output_stream(uint32_t terminal_streams)
{
    return terminal_streams & 1U << STREAM_STDOUT ? STREAM_STDOUT : STREAM_STDERR;
}
