#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/formats/printing.h"
#include "programs/flags/flags.h"

static struct {
    bool json, quiet;
} values;

static const struct flag flags[] = {
    {0, "json", NULL, "Print one JSON array", FLAG_SWITCH, &values.json},
    {'q', "quiet", NULL, "Print only the names", FLAG_SWITCH, &values.quiet},
    {0},
};

static const char *const headings[] = {"NAME", "STATE", "IMAGE", "STARTED"};

static char *field(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key)) ?: "-";
    return text_escape(text, strlen(text), ESCAPE_CONTROLS);
}

static void add_row(struct string_list *cells, const json_t *entry)
{
    AUTO_FREE char *name = field(entry, "name");
    AUTO_FREE char *state = field(entry, "state");
    AUTO_FREE char *outcome = field(json_object_get(entry, "result"), "outcome");
    AUTO_FREE char *image = field(entry, "image");
    AUTO_FREE char *started = field(entry, "started");
    AUTO_FREE char *ended = heap_format("ended (%s)", outcome);
    AUTO_FREE char *seconds = heap_format("%.19s%s", started, strlen(started) > 1 ? "Z" : "");
    const char *row[] = {name, strcmp(state, "ended") == 0 ? ended : state, image, seconds};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        string_list_add(cells, row[i]);
}

static void print_table(const json_t *entries, bool names_only)
{
    enum { COLUMNS = COUNT_OF(headings) };
    AUTO_STRINGS struct string_list cells = {0};
    for (size_t i = 0; i < COLUMNS && !names_only; i++)
        string_list_add(&cells, headings[i]);
    for (size_t i = 0; i < json_array_size(entries); i++)
        add_row(&cells, json_array_get(entries, i));
    if (!names_only)
        table_print(&cells, COLUMNS);
    for (size_t i = 0; names_only && i < cells.count; i += COLUMNS)
        puts(cells.items[i]);
}

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_CLOSE int registry = registry_open(error);
    AUTO_STRINGS struct string_list names = {0};
    if (registry < 0)
        return false;
    if (!list_folder(registry, &names))
        return fail_errno(error, "cannot list the sandboxes");
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < names.count; i++) {
        json_t *entry = entry_read(registry, names.items[i]);
        if (!entry && errno != ENOENT)
            return fail_errno(error, "cannot read the entry of the sandbox %s", names.items[i]);
        json_array_append_new(entries, entry);
    }
    if (values.json)
        return print_json(json_incref(entries), error);
    print_table(entries, values.quiet);
    return print_flush(error);
}

const struct command_spec ls_command = {
    .name = "ls",
    .usage = "[--json] [-q]",
    .summary = "List the sandboxes, with those that have ended by themselves",
    .flags = flags,
    .no_operands = "`cordon ls` takes no arguments",
    .is_forwarded = true,
    .run = list,
};
