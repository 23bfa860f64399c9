#include "jailed/import/supervisor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/status.h"
#include "lib/jail/helper.h"
#include "lib/protocol/import.h"

enum { BYTES_BETWEEN_REPORTS = 8 << 20 };

static struct import_message step = {.kind = IMPORT_PROGRESS};

#define TOO_MANY_FILES (&(struct error){"too many files are open; raise `ulimit -n`"})

static void send_message(const struct import_message *message)
{
    size_t size = offsetof(struct import_message, text) + strlen(message->text) + 1;
    if (!write_all(HELPER_FD_CONTROL, message, size))
        _exit(STATUS_FAILED);
}

void supervisor_step(uint64_t total, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(step.text, sizeof step.text, format, arguments);
    va_end(arguments);
    step.done = 0;
    step.total = total;
    send_message(&step);
}

void supervisor_advance(uint64_t bytes)
{
    bool due = step.done % BYTES_BETWEEN_REPORTS + bytes >= BYTES_BETWEEN_REPORTS;
    step.done += bytes;
    if (due)
        send_message(&step);
}

int supervisor_borrow(const char *path)
{
    struct import_message request = {.kind = IMPORT_BORROW};
    snprintf(request.text, sizeof request.text, "%s", path);
    send_message(&request);

    int file;
    if ((file = helper_take_loan()) < 0)
        supervisor_finish(TOO_MANY_FILES);
    return file;
}

void supervisor_convert(const struct large_layer *layer, const char *path)
{
    struct import_message request = {.kind = IMPORT_CONVERT, .layer = *layer};
    snprintf(request.text, sizeof request.text, "%s", path ?: "");
    send_message(&request);
}

const struct mosaic *supervisor_take_layer(void)
{
    send_message(&(struct import_message){.kind = IMPORT_TAKE_LAYER});
    AUTO_CLOSE int bundle = helper_take_loan();
    struct mosaic *layer = heap_zeroed(sizeof *layer);
    if (bundle < 0 || !mosaic_open_bundle(layer, bundle))
        supervisor_finish(TOO_MANY_FILES);
    return layer;
}

void supervisor_finish(const struct error *error)
{
    struct import_message report = {.kind = error ? IMPORT_FAILED : IMPORT_DONE};
    snprintf(report.text, sizeof report.text, "%s", error ? error->message : "");
    send_message(&report);
    _exit(0);
}
