#include "host/images/import.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/formats/image_name.h"
#include "lib/policy/ceiling.h"

#define TERMINAL_INTERVAL (100 * MILLISECOND)
#define LOG_INTERVAL (5 * SECOND)

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, 0};

bool import_begin(struct import *import, const char *name, bool pulled, struct error *error)
{
    if (!(import->name = image_name_canonical(name, error)))
        return false;
    if (image_name_is_reserved(import->name))
        return fail(error, "names under cordon/ are kept for built-in images; choose another");
    if (!pulled && strchr(import->name, '@'))
        return fail(error, "only a pulled image can be named by a digest; write NAME or NAME:TAG");
    return import_begin_work(import, error);
}

bool import_begin_work(struct import *import, struct error *error)
{
    sigprocmask(SIG_BLOCK, NULL, &import->earlier_mask);
    import->signals = signals_open(stopping_signals);
    return ceiling_read(CEILING_PATH, &import->waivers, error) &&
           store_work_begin(&import->work, error);
}

void import_end(struct import *import)
{
    import_clear_progress(import);
    store_work_end(&import->work);
    json_decref(import->record);
    free(import->name);
    if (import->signals >= 0)
        sigprocmask(SIG_SETMASK, &import->earlier_mask, NULL);
    descriptor_close(&import->signals);
}

bool import_await(struct import *import, int fd, struct error *error)
{
    struct pollfd watched[] = {{import->signals, POLLIN, 0}, {fd, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), fd < 0 ? 0 : -1) < 0)
        ;
    return !watched[0].revents || fail(error, "interrupted");
}

/* On a terminal one line is rewritten. Elsewhere each step gets a line, and a long one more. */
void import_show_progress(struct import *import, const char *step, uint64_t done, uint64_t total)
{
    bool is_new = strncmp(import->step, step, sizeof import->step - 1) != 0;
    if (import->quiet || (!is_new && clock_now() < import->next_progress))
        return;
    snprintf(import->step, sizeof import->step, "%s", step);
    AUTO_FREE char *escaped = text_escape(import->step, strlen(import->step), ESCAPE_CONTROLS);
    AUTO_FREE char *amount =
        done && total   ? heap_format(" (%.0f%% of %s)", 100.0 * (double)done / (double)total,
                                      rounded_size(total).text)
        : done || total ? heap_format(" (%s)", rounded_size(MAX(done, total)).text)
                        : heap_string("");
    import->line_is_open = isatty(STDERR_FILENO);
    fprintf(stderr, import->line_is_open ? "\rcordon: %s%s\033[K" : "cordon: %s%s\n", escaped,
            amount);
    import->next_progress = deadline_after(import->line_is_open ? TERMINAL_INTERVAL : LOG_INTERVAL);
}

void import_clear_progress(struct import *import)
{
    if (import->line_is_open)
        fputs("\r\033[K", stderr);
    import->line_is_open = false;
}

struct size_text rounded_size(uint64_t bytes)
{
    const char *unit = "BKMGT";
    double amount = (double)bytes;
    for (; amount >= 1000 && unit[1]; unit++)
        amount /= 1024;
    struct size_text result;
    snprintf(result.text, sizeof result.text, "%.*f%c", *unit != 'B', amount, *unit);
    return result;
}
