#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "tools/bench/backend.h"

struct box *box_new(struct site *site, const struct backend *backend, enum root root,
                    enum network network)
{
    struct box *box = heap_zeroed(sizeof *box);
    unsigned number = ++site->boxes_made;
    *box = (struct box){
        .backend = backend,
        .site = site,
        .root = root,
        .network = network,
        .name = heap_format("cordon-bench-%d-%u-box", getpid(), number),
        .folder = heap_format("%s/%u", site->folder, number),
        .work = heap_format("%s/%u/work", site->folder, number),
        .disk = -1,
        .listener = -1,
        .to = -1,
        .from = -1,
        .process = NO_PROCESS,
        .file_server = NO_PROCESS,
    };
    /* A failure shows when the backend first uses the folder. */
    make_folders(box->work, 0755);
    return box;
}

void box_free(struct box **owner)
{
    struct box *box = *owner;
    struct error ignored;
    AUTO_BUFFER struct buffer printed = {0};
    if (!box)
        return;
    if (box->process.pid > 0) {
        write_all(box->to, "quit\n", 5);
        descriptor_close(&box->to);
        descriptor_close(&box->from);
        descriptor_close(&box->process.input);
        int64_t grace = interruption() ? 2 * SECOND : 20 * SECOND;
        box->ended_well = await(box->process.exit, POLLIN, clock_now() + grace, false, &ignored) &&
                          process_finish(&box->process, &printed, &ignored);
    }
    if (box->made)
        box->backend->remove(box);
    process_end(&box->process);
    process_end(&box->file_server);
    int *fds[] = {&box->disk, &box->listener, &box->to, &box->from};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        descriptor_close(fds[i]);
    remove_tree(AT_FDCWD, box->folder);
    buffer_free(&box->heard);
    free(box->name);
    free(box->folder);
    free(box->work);
    free(box);
    *owner = NULL;
}

bool box_prepare(struct box *box, struct launch *launch, struct error *error)
{
    return box->backend->prepare(box, launch, error);
}

bool box_start(struct box *box, const struct launch *launch, struct error *error)
{
    if (!process_start(&box->process, launch, error))
        return false;
    if (!box->serving)
        descriptor_close(&box->process.input);
    return !box->backend->prompt || box->backend->prompt(box, error);
}

static bool open_channel(struct box *box, struct error *error)
{
    if (box->listener < 0) {
        box->to = descriptor_take(&box->process.input);
        box->from = fcntl(box->process.output, F_DUPFD_CLOEXEC, 0);
        return true;
    }
    TURN(turn);
    turn_watch(&turn, box->listener, POLLIN);
    turn_watch(&turn, box->process.exit, POLLIN);
    turn_wake_at(&turn, clock_now() + PATIENCE);
    turn_wait(&turn);
    if (turn_ready(&turn, box->listener, POLLIN))
        box->to = accept4(box->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    box->from = fcntl(box->to, F_DUPFD_CLOEXEC, 0);
    error_set(error, "its guest never dialled the host");
    return box->from >= 0 || process_blame(&box->process, error);
}

bool check_hello(struct buffer *printed, struct error *error)
{
    /* A console ends its lines with CR LF, and may have the kernel's words too. */
    AUTO_FREE char *lines = heap_format("\n%s", buffer_text(printed));
    return strstr(lines, "\nhello\n") || strstr(lines, "\nhello\r\n") ||
           fail(error, "wrong output: \"%.200s\" in place of hello", buffer_text(printed));
}

bool box_finish(struct box *box, struct error *error)
{
    if (!(box->ended_well = process_finish(&box->process, &box->heard, error)))
        return false;
    if (box->listener >= 0) {
        if (!open_channel(box, error))
            return false;
        box->heard.length = 0;
        read_to_end(box->from, BLOCK, &box->heard);
    }
    return check_hello(&box->heard, error);
}

static bool lost(struct box *box, struct error *error)
{
    struct error ignored;
    await(box->process.exit, POLLIN, clock_now() + SECOND, true, &ignored);
    error_set(error, "the sandbox ended");
    return process_blame(&box->process, error);
}

static bool tell(struct box *box, const uint8_t *bytes, size_t size, struct error *error)
{
    while (size > 0) {
        ssize_t sent = write(box->to, bytes, size);
        if (sent < 0 && errno != EAGAIN)
            return lost(box, error);
        if (sent < 0 && !await(box->to, POLLOUT, clock_now() + PATIENCE, true, error))
            return false;
        bytes += MAX(sent, 0);
        size -= (size_t)MAX(sent, 0);
    }
    return true;
}

static bool hear_more(struct box *box, struct error *error)
{
    enum { AT_ONCE = 1 << 16 };
    if (!await(box->from, POLLIN, clock_now() + PATIENCE, true, error))
        return process_blame(&box->process, error);
    ssize_t got = read(box->from, buffer_reserve(&box->heard, AT_ONCE), AT_ONCE);
    box->heard.length += (size_t)MAX(got, 0);
    return got > 0 || (got < 0 && errno == EAGAIN) || lost(box, error);
}

static bool hear_answer(struct box *box, const char *expected, struct error *error)
{
    const uint8_t *end;
    while (!(end = memchr(buffer_bytes(&box->heard), '\n', box->heard.length)))
        if (box->heard.length > BLOCK)
            return fail(error, "wrong output: a line without end");
        else if (!hear_more(box, error))
            return false;
    int length = (int)(end - buffer_bytes(&box->heard));
    AUTO_FREE char *line = heap_format("%.*s", length, (char *)buffer_bytes(&box->heard));
    AUTO_FREE char *ending = heap_format(" %s", expected);
    buffer_consume(&box->heard, (size_t)length + 1);
    if (strncmp(line, "! ", 2) == 0)
        return fail(error, "the work failed: %.600s", line + 2);
    size_t rest = strlen(line) - MIN(strlen(line), strlen(ending));
    return (line[0] == '=' && strcmp(line + rest, ending) == 0) ||
           fail(error, "wrong output: \"%.600s\" in place of %s", line, expected);
}

bool box_ask(struct box *box, const char *expected, struct error *error, const char *format, ...)
{
    char line[1024];
    va_list values;
    va_start(values, format);
    size_t length = (size_t)vsnprintf(line, sizeof line, format, values);
    va_end(values);
    INVARIANT(length < sizeof line);
    line[length++] = '\n';
    int64_t asked = clock_now();
    bool answered = tell(box, (uint8_t *)line, length, error) && hear_answer(box, expected, error);
    box->waited = clock_now() - asked;
    return answered;
}

bool box_await_driver(struct box *box, struct error *error)
{
    return open_channel(box, error) && box_ask(box, "1", error, "ping 1");
}

bool box_serve(struct box *box, struct error *error)
{
    LAUNCH(launch);
    box->serving = true;
    return box_prepare(box, &launch, error) && box_start(box, &launch, error) &&
           box_await_driver(box, error);
}

bool box_idle(struct box *box, struct error *error)
{
    if (!box->backend->is_cordon)
        return box_serve(box, error);
    LAUNCH(launch);
    return cordon_start(box, error) && box->backend->exec(box, &launch, error) &&
           process_run(&launch, &box->heard, error) && check_hello(&box->heard, error);
}

static bool stream_in(struct box *box, int file, uint64_t size, struct error *error)
{
    AUTO_FREE uint8_t *block = heap_zeroed(BLOCK);
    for (uint64_t i = 0; i < size; i++)
        if (!read_exact(file, block, BLOCK))
            return fail_errno(error, "cannot read the file to copy");
        else if (!tell(box, block, BLOCK, error))
            return false;
    return true;
}

static bool stream_out(struct box *box, int file, uint64_t size, struct error *error)
{
    for (uint64_t left = size * BLOCK; left > 0;) {
        if (box->heard.length == 0 && !hear_more(box, error))
            return false;
        size_t part = MIN(left, box->heard.length);
        if (!write_all(file, buffer_bytes(&box->heard), part))
            return fail_errno(error, "cannot write the copy");
        buffer_consume(&box->heard, part);
        left -= part;
    }
    return true;
}

bool box_copy(struct box *box, const char *path, uint64_t size, bool inward, struct error *error)
{
    if (box->backend->is_cordon)
        return cordon_copy(box, path, WORK_FOLDER "/copied", inward, error);
    AUTO_FREE char *count = heap_format("%" PRIu64, size);
    AUTO_CLOSE int file = open(path, O_CLOEXEC | (inward ? O_RDONLY : O_WRONLY | O_CREAT), 0644);
    return box_ask(box, "ready", error, "%s %s", inward ? "take" : "give", count) &&
           (inward ? stream_in : stream_out)(box, file, size, error) &&
           hear_answer(box, count, error);
}
