#include <string.h>

#include "host/control/client.h"
#include "host/control/registry.h"
#include "host/sandbox/result.h"
#include "host/sandbox/run.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "programs/cli/result_file.h"

static const struct flag flags[] = {RESULT_FLAG, JSON_FLAG, {0}};

/* For a sandbox that had ended already: its result, or one that says that it left none. */
static json_t *collect_remains(const char *name, struct error *error)
{
    json_auto_t *entry = control_explain_absence(name, error);
    if (!entry_is_over(entry))
        return NULL;
    json_t *result = json_incref(json_object_get(entry, "result"));
    if (!json_is_object(result)) {
        struct outcome outcome = outcome_of_host(
            OUTCOME_ERROR,
            "the sandbox %s was gone: its supervisor was killed, and its outputs are lost", name);
        result = result_of_refusal(&outcome);
        for (const char *const *key = (const char *[]){"name", "id", "audit_log", "labels", NULL};
             *key; key++)
            json_object_set(result, *key, json_object_get(entry, *key));
    }
    AUTO_CLOSE int registry = registry_open(error);
    entry_remove_if_over(registry, name);
    return result;
}

/* A supervisor that is killed just after it has answered leaves its entry. */
static void remove_leftover(const char *name, const json_t *result)
{
    struct error ignored;
    json_auto_t *entry = control_explain_absence(name, &ignored);
    const json_t *id = json_object_get(entry, "id");
    if (!entry_is_over(entry) || (id && !json_equal(id, json_object_get(result, "id"))))
        return;
    AUTO_CLOSE int registry = registry_open(&ignored);
    entry_remove_if_over(registry, name);
}

static json_t *await_result(struct connection *connection, const char *name, struct error *error)
{
    json_auto_t *answer = connection_await(connection);
    if (!answer)
        return collect_remains(name, error);
    /* It closes when the supervisor has gone, and the name is free. */
    json_decref(connection_await(connection));
    json_auto_t *accepted = control_check(json_incref(answer), name, error);
    json_t *result = json_object_get(accepted, "result");
    if (result)
        remove_leftover(name, result);
    return json_incref(result);
}

static bool has_lost_something(const json_t *result)
{
    const json_t *outputs = json_object_get(result, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (!json_is_true(json_object_get(json_array_get(outputs, i), "complete")))
            return true;
    return strcmp(json_string_value(json_object_get(result, "outcome")) ?: "error", "error") == 0;
}

static bool report(const json_t *result, int result_file)
{
    struct error error;
    result_explain(result);
    bool written = result_file_write(result, result_file, &error) &&
                   (!options.json || print_json(json_deep_copy(result), &error));
    if (!written)
        say("%s", error.message);
    return written && !has_lost_something(result);
}

static int stop_all(const struct string_list *names, int result_file)
{
    /* They end side by side, a batch at a time. */
    enum { BATCH = 64 };
    struct connection connections[BATCH];
    struct error error;
    bool good = true;
    for (size_t asked = 0, done = 0; done < names->count; done++) {
        for (; asked < names->count && asked < done + BATCH; asked++) {
            connections[asked % BATCH] = NO_CONNECTION;
            control_request(&connections[asked % BATCH], names->items[asked], "stop", NULL, NULL, 0,
                            &error);
        }
        json_auto_t *result = await_result(&connections[done % BATCH], names->items[done], &error);
        connection_close(&connections[done % BATCH]);
        if (!result)
            result_report_refusal(&error, result_file);
        good &= result && report(result, result_file);
    }
    return good ? 0 : STATUS_FAILED;
}

static bool stop_main(struct invocation *invocation, struct error *error)
{
    AUTO_CLOSE int result_file = -1;
    if (!result_file_open(invocation->emulate, &result_file, error))
        return false;
    if (invocation->emulate)
        return forward_to_emulated_host(invocation, false, false, error);
    control_expand_groups(&invocation->operands);
    invocation->status = stop_all(&invocation->operands, result_file);
    return true;
}

const struct command_spec stop_command = {
    .name = "stop",
    .usage = "[--result FILE] [--json] NAME...",
    .summary = "End sandboxes, and bring back their outputs",
    .flags = flags,
    .operands = {1, ANY_NUMBER},
    .run = stop_main,
};
