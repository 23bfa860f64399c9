#include "supervisor/result.h"

#include "base/status.h"
#include "base/text.h"
#include "supervisor/host.h"
#include "supervisor/records.h"

json_t *result_new(json_t *ending, const struct sandbox *sandbox)
{
    const struct audit_log *audit = &sandbox->audit;
    const struct start_options *options = sandbox->options;
    json_t *result = json_pack("{si}", "format", RESULT_FORMAT);
    json_object_update_new(result, ending);
    json_object_update_new(
        result,
        json_pack("{ss? ss? so ss? ss ss? so}", "id", audit->path ? audit->run_id : NULL, "name",
                  options ? options->name : NULL, "audit_log", json_text(audit->path), "audit_hash",
                  audit->count ? audit->head.hex : NULL, "host", host_kind_name(host_kind()),
                  "boot", sandbox->booted_from, "labels",
                  options ? labels_json(&options->labels) : json_object()));
    json_object_update_new(result, json_pack("{ss? so}", "tripwire", sandbox->tripwires.decisive,
                                             "snapshot", json_text(sandbox->tripwires.snapshot)));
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
