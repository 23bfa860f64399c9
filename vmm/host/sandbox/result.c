#include "host/sandbox/result.h"

#include <string.h>

#include "host/sandbox/host.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

json_t *result_new(json_t *ending, const struct sandbox *sandbox)
{
    const struct audit_log *audit = sandbox ? sandbox_log(sandbox) : &(struct audit_log){0};
    const struct sandbox_plan *plan = sandbox ? sandbox_plan(sandbox) : &(struct sandbox_plan){0};
    const struct tripwires *tripwires =
        sandbox ? sandbox_tripwires(sandbox) : &(struct tripwires){0};
    json_t *result = json_pack("{si}", "format", RESULT_FORMAT);
    json_object_update_new(result, ending);
    json_object_update_new(
        result,
        json_pack("{ss? ss? so ss? ss ss? so ss? so}", "id", audit->path ? audit->run_id : NULL,
                  "name", plan->name, "audit_log", json_text(audit->path), "audit_hash",
                  audit->count ? audit->head.hex : NULL, "host", host_kind_name(host_kind()),
                  "boot", sandbox ? sandbox_life(sandbox)->booted_from : NULL, "labels",
                  labels_json(&plan->labels), "tripwire", tripwires->decisive, "snapshot",
                  json_text(tripwires->snapshot)));
    return result;
}

void warnings_add(json_t *warnings, char *warning)
{
    if (warning)
        json_array_append_new(warnings, json_text(warning));
    free(warning);
}

static void say_each(const char *prefix, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        say("%s%s", prefix, json_string_value(json_array_get(lines, i)) ?: "");
}

int result_explain(const json_t *result)
{
    const char *reason = json_string_value(json_object_get(result, "reason"));
    const json_t *kernel_log = json_object_get(result, "kernel_log");
    const json_t *status = json_object_get(result, "exit_code");
    if (reason)
        say("%s%s", reason, json_array_size(kernel_log) ? "; the kernel's last lines:" : "");
    say_each("| ", kernel_log);
    say_each("", json_object_get(result, "warnings"));
    return json_is_integer(status) ? (int)json_integer_value(status) : STATUS_FAILED;
}

bool result_file_write(const json_t *result, int fd, struct error *error)
{
    AUTO_FREE char *line = json_line(result);
    AUTO_FREE char *text = heap_format("%s\n", line);
    return fd < 0 || write_all(fd, text, strlen(text)) ||
           fail_errno(error, "cannot write the result");
}

int result_report(const json_t *result, int fd)
{
    struct error error;
    bool written = result_file_write(result, fd, &error);
    int status = result_explain(result);
    if (!written)
        say("%s", error.message);
    return written ? status : STATUS_FAILED;
}
