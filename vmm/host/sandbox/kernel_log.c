#include "host/sandbox/kernel_log.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum { QUOTA = 1024 * 1024, READ_SIZE = 4096, LINES_KEPT = 40, PIPE_SIZE = 65536 };
#define SLOW_INTERVAL (50 * MILLISECOND)

static bool read_some(struct kernel_log *log)
{
    size_t keep = sizeof log->tail - READ_SIZE;
    if (log->length > keep) {
        memmove(log->tail, log->tail + log->length - keep, keep);
        log->length = keep;
    }
    ssize_t size = read(log->fd, log->tail + log->length, READ_SIZE);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        descriptor_close(&log->fd);
    if (size <= 0)
        return false;
    if (log->copy_to)
        log->copy_to(log->context, log->tail + log->length, (size_t)size);
    log->length += (size_t)size;
    log->total += (size_t)size;
    return true;
}

void kernel_log_watch(struct kernel_log *log, struct turn *turn)
{
    if (log->next_read > clock_now())
        turn_wake_at(turn, log->next_read);
    else
        turn_watch(turn, log->fd, POLLIN);
}

void kernel_log_advance(struct kernel_log *log, const struct turn *turn)
{
    if (turn_ready(turn, log->fd, POLLIN) && read_some(log) && log->total > QUOTA)
        log->next_read = clock_now() + SLOW_INTERVAL;
}

void kernel_log_copy_to(struct kernel_log *log, log_listener *listener, void *context)
{
    log->copy_to = listener;
    log->context = context;
    listener(context, log->tail, log->length);
}

void kernel_log_drain(struct kernel_log *log)
{
    for (int reads = 0; reads <= PIPE_SIZE / READ_SIZE && read_some(log); reads++)
        ;
}

void kernel_log_last_lines(const struct kernel_log *log, struct string_list *lines)
{
    const char *end = log->tail + log->length;
    const char *start = end;
    for (int newlines = 0; start > log->tail; start--)
        if (start[-1] == '\n' && ++newlines > LINES_KEPT)
            break;
    for (const char *stop; start < end; start = stop + 1) {
        stop = memchr(start, '\n', (size_t)(end - start)) ?: end;
        size_t length = (size_t)(stop - start);
        AUTO_FREE char *line =
            text_escape(start, length - (length > 0 && stop[-1] == '\r'), ESCAPE_CONTROLS);
        string_list_add(lines, line);
    }
}
