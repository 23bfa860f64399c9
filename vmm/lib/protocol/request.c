#include "lib/protocol/request.h"

#include <signal.h>

#include "lib/base/status.h"

void setup_request_encode(const struct setup_request *request, struct buffer *body)
{
    buffer_put_u64(body, (uint64_t)request->wall_clock);
    buffer_add(body, request->seed, sizeof request->seed);
    buffer_put_string(body, request->user);
    buffer_put_u32(body, request->input_count);
    for (uint32_t i = 0; i < request->input_count; i++) {
        buffer_put_string(body, request->inputs[i].path);
        buffer_put_string(body, request->inputs[i].owner);
    }
    buffer_put_strings(body, &request->output_folders);
    buffer_put_u32(body, request->address);
    buffer_put_string(body, request->ca);
    if (!request->hostname && request->disk_use == DISK_THROWN_AWAY && !request->has_share_device)
        return;
    buffer_put_u32(body, request->disk_use);
    buffer_put_string(body, request->hostname);
    buffer_put_u32(body, request->named_address);
    buffer_put_u32(body, request->fixed_count);
    for (uint32_t i = 0; i < request->fixed_count; i++) {
        buffer_put_u32(body, request->fixed[i].address);
        buffer_put_u32(body, request->fixed[i].mask);
    }
    if (request->has_share_device)
        buffer_put_u32(body, request->share_count);
    for (uint32_t i = 0; i < request->share_count; i++) {
        buffer_put_string(body, request->shares[i].path);
        buffer_put_string(body, request->shares[i].owner);
        buffer_put_u32(body, request->shares[i].is_writable);
    }
}

bool setup_request_decode(struct cursor *body, struct setup_request *request)
{
    request->wall_clock = (int64_t)cursor_u64(body);
    cursor_copy(body, request->seed, sizeof request->seed);
    request->user = cursor_string(body);
    request->input_count = cursor_u32(body);
    if (request->input_count > SETUP_INPUTS_MAX)
        return false;
    for (uint32_t i = 0; i < request->input_count; i++) {
        request->inputs[i].path = cursor_string(body);
        request->inputs[i].owner = cursor_string(body);
    }
    cursor_strings(body, &request->output_folders);
    request->address = cursor_u32(body);
    request->ca = cursor_string(body);
    if (cursor_finished(body))
        return true;
    request->disk_use = cursor_u32(body);
    const char *hostname = cursor_string(body);
    request->hostname = *hostname ? hostname : NULL;
    request->named_address = cursor_u32(body);
    request->fixed_count = cursor_u32(body);
    if (request->fixed_count > FIXED_ADDRESSES_MAX)
        return false;
    for (uint32_t i = 0; i < request->fixed_count; i++) {
        request->fixed[i].address = cursor_u32(body);
        request->fixed[i].mask = cursor_u32(body);
    }
    request->has_share_device = body->left > 0;
    request->share_count = request->has_share_device ? cursor_u32(body) : 0;
    if (request->share_count > SETUP_INPUTS_MAX)
        return false;
    for (uint32_t i = 0; i < request->share_count; i++) {
        request->shares[i].path = cursor_string(body);
        request->shares[i].owner = cursor_string(body);
        request->shares[i].is_writable = cursor_u32(body);
    }
    return cursor_finished(body);
}

void exec_request_encode(const struct exec_request *request, struct buffer *body)
{
    buffer_put_strings(body, &request->arguments);
    buffer_put_strings(body, &request->environment);
    buffer_put_string(body, request->folder);
    buffer_put_string(body, request->user);
    buffer_put_u32(body, request->umask);
    buffer_put_u32(body, request->forward_stdin);
    buffer_put_u32(body, request->terminal_streams);
    buffer_put_u32(body, request->terminal_untranslated);
    buffer_put_u32(body, request->size.rows);
    buffer_put_u32(body, request->size.columns);
    if (request->role != CONTAINER_NONE) {
        buffer_put_u32(body, request->role);
        buffer_add(body, request->container.bytes, request->container.left);
    }
}

bool exec_request_decode(struct cursor *body, struct exec_request *request)
{
    cursor_strings(body, &request->arguments);
    cursor_strings(body, &request->environment);
    request->folder = cursor_string(body);
    request->user = cursor_string(body);
    request->umask = cursor_u32(body);
    request->forward_stdin = cursor_u32(body);
    request->terminal_streams = cursor_u32(body);
    request->terminal_untranslated = cursor_u32(body);
    request->size.rows = cursor_u32(body);
    request->size.columns = cursor_u32(body);
    uint32_t role = body->left ? cursor_u32(body) : CONTAINER_NONE;
    if (role > CONTAINER_SERVICE)
        return false;
    request->role = role;
    request->container = cursor_part(body, role ? body->left : 0);
    return cursor_finished(body) && request->arguments.count > 0;
}

void exec_request_free(struct exec_request *request)
{
    string_list_free(&request->arguments);
    string_list_free(&request->environment);
}

void pack_request_encode(const struct pack_request *request, struct buffer *body)
{
    buffer_put_string(body, request->path);
    buffer_put_u32(body, request->against_input);
    buffer_put_u32(body, request->form);
}

bool pack_request_decode(struct cursor *body, struct pack_request *request)
{
    request->path = cursor_string(body);
    request->against_input = cursor_u32(body);
    request->form = cursor_u32(body);
    return cursor_finished(body);
}

void unpack_request_encode(const struct unpack_request *request, struct buffer *body)
{
    buffer_put_string(body, request->path);
    buffer_put_string(body, request->name);
    buffer_put_string(body, request->owner);
}

bool unpack_request_decode(struct cursor *body, struct unpack_request *request)
{
    request->path = cursor_string(body);
    request->name = cursor_string(body);
    request->owner = cursor_string(body);
    return cursor_finished(body);
}

void job_result_encode(const struct job_result *result, struct buffer *body)
{
    buffer_put_u32(body, result->end);
    buffer_put_u32(body, result->code);
    buffer_put_u32(body, result->oom_kills);
    buffer_put_string(body, result->reason.message);
}

bool job_result_decode(struct cursor *body, struct job_result *result)
{
    uint32_t end = cursor_u32(body);
    uint32_t code = cursor_u32(body);
    uint32_t oom_kills = cursor_u32(body);
    const char *reason = cursor_string(body);
    if (!cursor_finished(body) || end > JOB_FAILED || code > 255 ||
        (end == JOB_SIGNALED && (code == 0 || code >= NSIG)))
        return false;
    *result = (struct job_result){.end = end, .code = code, .oom_kills = oom_kills};
    bool has_run = end == JOB_EXITED || end == JOB_SIGNALED;
    error_set(&result->reason, "%s",
              *reason || has_run ? reason : "it failed in the guest, which gave no reason");
    return true;
}

int job_result_status(const struct job_result *result)
{
    switch (result->end) {
    case JOB_EXITED:
        return (int)result->code;
    case JOB_SIGNALED:
        return STATUS_SIGNAL_BASE + (int)result->code;
    case JOB_NOT_FOUND:
        return STATUS_NOT_FOUND;
    case JOB_CANNOT_EXECUTE:
        return STATUS_CANNOT_EXECUTE;
    case JOB_FAILED:
        break;
    }
    return STATUS_FAILED;
}
