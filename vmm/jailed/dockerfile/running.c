/* RUN. */
#include <string.h>

#include "jailed/dockerfile/draft.h"
#include "jailed/dockerfile/words.h"
#include "lib/formats/json.h"
#include "lib/policy/units.h"

/* As a JSON object, with each key under its first name. */
static json_t *read_mount(struct draft *draft, char *fields)
{
    static const char *const keys[][2] = {
        {"type", ""}, {"target", " dst destination "},
        {"from", ""}, {"source", " src "},
        {"id", ""},   {"ro", " readonly "},
        {"mode", ""}, {"rw", " readwrite "},
        {"uid", ""},  {"required", ""},
        {"gid", ""},  {"sharing", ""},
        {"size", ""}, {"env", ""},
    };
    json_auto_t *mount = json_pack("{ss}", "type", "bind");
    for (char *value; (value = strsep(&fields, ","));) {
        const char *name = strsep(&value, "=");
        AUTO_FREE char *word = heap_format(" %s ", name);
        size_t i = 0;
        while (i < COUNT_OF(keys) && strcasecmp(keys[i][0], name) != 0 &&
               !strcasestr(keys[i][1], word))
            i++;
        AUTO_FREE char *text = i < COUNT_OF(keys) ? draft_expand(draft, value ?: "true") : NULL;
        if (i == COUNT_OF(keys))
            error_set(draft->error, "--mount has no key `%.40s`; remove it", name);
        if (!text)
            return NULL;
        json_object_set_new(mount, keys[i][0], json_string(text));
    }
    return json_incref(mount);
}

static bool says(const json_t *mount, const char *key, const char *value)
{
    return strcasecmp(record_text(mount, key), value) == 0;
}

static bool set_number(struct draft *draft, json_t *mount, const char *key, int base, long fallback)
{
    const char *text = record_text(mount, key);
    char *end;
    long number = strtol(text, &end, base);
    return (!*end && number >= 0 && number < UINT32_MAX &&
            json_object_set_new(mount, key, json_integer(*text ? number : fallback)) == 0) ||
           fail(draft->error, "the mount's `%s` is not a number; write one", key);
}

static bool complete_mount(struct draft *draft, json_t *mount)
{
    bool is_secret = says(mount, "type", "secret");
    const char *size = record_text(mount, "size"), *written = record_text(mount, "target");
    const char *id = *record_text(mount, "id") ? record_text(mount, "id") : written;
    AUTO_FREE char *target = *written ? draft_path(draft, written)
                             : is_secret && *id && says(mount, "env", "")
                                 ? heap_format("/run/secrets/%s", id)
                                 : heap_string("");
    if ((!*target && !(is_secret && *id)) || strcmp(target, "/") == 0)
        return fail(draft->error, "the mount has no place; give it a `target` other than /");
    uint64_t bytes = strtoull(size, NULL, 10);
    if (size[strspn(size, "0123456789")] && !parse_size(size, &bytes, draft->error))
        return false;
    bool writes = says(mount, "rw", "true") || says(mount, "ro", "false") ||
                  (!is_secret && !says(mount, "type", "bind") && !says(mount, "ro", "true") &&
                   !says(mount, "rw", "false"));
    json_object_update_new(mount, json_pack("{ss ss sb sb sI}", "id", id, "target", target, "rw",
                                            writes, "required", says(mount, "required", "true"),
                                            "size", (json_int_t)bytes));
    return set_number(draft, mount, "uid", 10, 0) && set_number(draft, mount, "gid", 10, 0) &&
           set_number(draft, mount, "mode", 8, is_secret ? 0400 : 0755);
}

static bool add_mount(struct draft *draft, struct build_step *step, char *fields, json_t *mounts)
{
    json_auto_t *mount = read_mount(draft, fields);
    if (!mount)
        return false;
    AUTO_FREE char *type = heap_format(" %s ", record_text(mount, "type"));
    if (says(mount, "type", "ssh"))
        return !says(mount, "required", "true") ||
               fail(draft->error,
                    "no SSH agent enters a sandbox; fetch over HTTPS with a [secret]");
    if (!strstr(" bind cache tmpfs secret ", type))
        return fail(draft->error, "there is no mount of type%s; write bind, cache, tmpfs or secret",
                    type);
    const char *from = record_text(mount, "from");
    bool has_files = says(mount, "type", "bind") || (says(mount, "type", "cache") && *from);
    step->mounts_cache |= says(mount, "type", "cache");
    json_object_set_new(mount, "has_files", json_boolean(has_files));
    json_array_append(mounts, mount);
    return complete_mount(draft, mount) &&
           (!has_files ||
            draft_add_source(
                draft, step, from,
                json_pack("{ss sb}", "path", record_text(mount, "source"), "literal", true)));
}

/* A heredoc that is all of the command is a script: of its own if it names an interpreter. */
static void add_command(const struct draft *draft, json_t *order)
{
    const struct instruction *run = draft->instruction;
    AUTO_STRINGS struct string_list words = {0};
    AUTO_BUFFER struct buffer command = {0};
    if (run->heredoc_count == 1 && heredoc_mark_length(run->rest) == strlen(run->rest)) {
        buffer_add_text(&command, run->heredocs[0].content);
        if (strncmp(run->heredocs[0].content, "#!", 2) == 0)
            json_object_set_new(order, "script", json_string(run->heredocs[0].content));
    } else {
        buffer_add_text(&command, run->rest);
        buffer_add_text(&command, strchrnul(run->text, '\n'));
    }
    json_object_set_new(order, "argv",
                        words_from_json(run->rest, &words)
                            ? json_texts(&words)
                            : draft_shell_command(draft, buffer_text(&command)));
}

/* These need no ARG. */
static json_t *environment_of(const struct draft *draft)
{
    json_t *variables = json_copy(draft->variables), *value;
    const char *name;
    json_object_foreach((json_t *)draft->given, name, value)
    {
        AUTO_FREE char *word = heap_format(" %s ", name);
        if (strcasestr(" http_proxy https_proxy ftp_proxy all_proxy no_proxy ", word) &&
            !json_object_get(variables, name))
            json_object_set(variables, name, value);
    }
    return variables;
}

bool apply_run(struct draft *draft)
{
    AUTO_STRINGS struct string_list written = {0};
    AUTO_FREE char *network = draft_flag(draft, "network");
    json_auto_t *mounts = json_array();
    struct build_step *step = draft_add_step(draft);
    if (!network)
        return false;
    AUTO_FREE char *word = heap_format(" %s ", network);
    if (*network && !strstr(" default host none ", word))
        return fail(draft->error, "--network takes default, host or none");
    draft_flags(draft, "mount", &written);
    for (size_t i = 0; i < written.count; i++)
        if (!add_mount(draft, step, written.items[i], mounts))
            return false;
    json_t *order = json_pack("{ss so ss ss sb sO}", "do", "run", "env", environment_of(draft),
                              "user", record_text(draft->config, "User"), "folder",
                              record_text(draft->config, "WorkingDir"), "offline",
                              strcmp(network, "none") == 0, "mounts", mounts);
    add_command(draft, order);
    bool has_command = json_array_size(json_object_get(order, "argv")) > 0;
    step_set_order(step, order);
    return has_command || fail(draft->error, "RUN has no command; give it one");
}
