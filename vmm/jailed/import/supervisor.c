#include "jailed/import/supervisor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/jail/helper.h"
#include "lib/protocol/import.h"

enum { BYTES_BETWEEN_REPORTS = 8 << 20 };

static struct import_message step = {.kind = IMPORT_PROGRESS};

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
        supervisor_finish(&(struct error){"too many files are open; raise `ulimit -n`"});
    return file;
}

void supervisor_finish(const struct error *error)
{
    struct import_message report = {.kind = error ? IMPORT_FAILED : IMPORT_DONE};
    snprintf(report.text, sizeof report.text, "%s", error ? error->message : "");
    send_message(&report);
    _exit(0);
}
