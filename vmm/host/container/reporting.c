#include "host/container/reporting.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

static const char *log_path, *log_format;

void reports_go_to(const char *path, const char *format)
{
    log_path = path;
    log_format = format;
}

void report(const char *level, const struct error *error)
{
    say("%s", error->message);
    if (!log_path)
        return;
    json_auto_t *record = json_pack("{ss so so}", "level", level, "msg", json_text(error->message),
                                    "time", json_time(clock_read(CLOCK_REALTIME)));
    AUTO_FREE char *json = json_line(record);
    AUTO_FREE char *text = text_escape(error->message, strlen(error->message), ESCAPE_CONTROLS);
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (strcmp(log_format ?: "", "json") == 0)
        dprintf(log, "%s\n", json);
    else
        dprintf(log, "%s %s: %s\n", json_string_value(json_object_get(record, "time")), level,
                text);
}
