/* The instructions that change a stage's config. */
#include <string.h>

#include "jailed/dockerfile/draft.h"
#include "jailed/dockerfile/words.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/policy/units.h"

static bool set_argument(struct draft *draft, char *word)
{
    const char *name = strsep(&word, "=");
    const json_t *given = json_object_get(draft->given, name);
    AUTO_FREE char *fallback = word && !given ? draft_expand(draft, word) : NULL;
    if (word && !given && !fallback)
        return false;
    const char *value =
        fallback ?: json_string_value(given ?: json_object_get(draft->global, name));
    if (value && *name)
        json_object_set_new(draft->variables, name, json_string(value));
    return *name || fail(draft->error, "an ARG has no name; write ARG NAME=VALUE");
}

bool apply_argument(struct draft *draft)
{
    AUTO_STRINGS struct string_list words = {0};
    words_split(draft->instruction->rest, draft->escape, &words);
    for (size_t i = 0; i < words.count; i++)
        if (!set_argument(draft, words.items[i]))
            return false;
    return true;
}

static bool add_variable(struct draft *draft, json_t *added, const char *name, const char *value)
{
    AUTO_FREE char *key = draft_expand(draft, name);
    AUTO_FREE char *text = key && value ? draft_expand(draft, value) : NULL;
    if (key && (!value || !*key || strchr(key, '=')))
        return fail(draft->error, "`%.80s` sets no variable; write ENV NAME=VALUE", name);
    return text && json_object_set_new(added, key, json_string(text)) == 0;
}

/* Each value has the variables as they were before the instruction. */
bool apply_variables(struct draft *draft)
{
    const char *rest = draft->instruction->rest;
    AUTO_STRINGS struct string_list words = {0};
    json_auto_t *added = json_object();
    words_split(rest, draft->escape, &words);
    bool has_pairs = strchr(words.items[0], '=');
    rest += strlen(words.items[0]);
    if (!has_pairs &&
        !add_variable(draft, added, words.items[0], *rest ? rest + strspn(rest, BLANKS) : NULL))
        return false;
    for (size_t i = 0; has_pairs && i < words.count; i++) {
        char *value = words.items[i];
        const char *name = strsep(&value, "=");
        if (!add_variable(draft, added, name, value))
            return false;
    }
    json_object_update(json_object_get(draft->config, "Env"), added);
    json_object_update(draft->variables, added);
    return true;
}

bool apply_user(struct draft *draft)
{
    AUTO_FREE char *user = draft_expand(draft, draft->instruction->rest);
    return user && json_object_set_new(draft->config, "User", json_string(user)) == 0;
}

static void make_folders_for(struct draft *draft, json_t *paths, const char *owner)
{
    step_set_order(draft_add_step(draft),
                   json_pack("{ss sO ss}", "do", "folders", "paths", paths, "owner", owner));
}

bool apply_folder(struct draft *draft)
{
    AUTO_FREE char *written = draft_expand(draft, draft->instruction->rest);
    if (!written)
        return false;
    AUTO_FREE char *folder = draft_path(draft, written);
    json_auto_t *paths = json_pack("[s]", folder);
    json_object_set_new(draft->config, "WorkingDir", json_string(folder));
    if (strcmp(folder, "/") != 0)
        make_folders_for(draft, paths, record_text(draft->config, "User"));
    return true;
}

/* Docker makes a volume's folder when it starts a container. */
bool apply_volume(struct draft *draft)
{
    AUTO_STRINGS struct string_list words = {0};
    json_auto_t *paths = json_array();
    if (!words_from_json(draft->instruction->rest, &words))
        words_split(draft->instruction->rest, 0, &words);
    for (size_t i = 0; i < words.count; i++) {
        AUTO_FREE char *written = draft_expand(draft, words.items[i]);
        if (!written)
            return false;
        AUTO_FREE char *folder = path_clean(written);
        json_array_append_new(paths, json_string(folder));
    }
    make_folders_for(draft, paths, "");
    return true;
}

bool apply_shell(struct draft *draft)
{
    AUTO_STRINGS struct string_list words = {0};
    if (!words_from_json(draft->instruction->rest, &words) || words.count == 0)
        return fail(draft->error, "SHELL takes JSON; write SHELL [\"/bin/bash\", \"-c\"]");
    return json_object_set_new(draft->config, "Shell", json_texts(&words)) == 0;
}

/* A new entry point does away with the base image's command. */
bool apply_command(struct draft *draft)
{
    const char *rest = draft->instruction->rest;
    AUTO_STRINGS struct string_list words = {0};
    bool is_command = strcmp(draft->instruction->verb, "CMD") == 0;
    draft->has_own_command |= is_command;
    if (!draft->has_own_command)
        json_object_del(draft->config, "Cmd");
    return json_object_set_new(draft->config, is_command ? "Cmd" : "Entrypoint",
                               !*rest || words_from_json(rest, &words)
                                   ? json_texts(&words)
                                   : draft_shell_command(draft, rest)) == 0;
}

static bool add_health_numbers(struct draft *draft, json_t *check)
{
    static const char *const names[][2] = {{"retries", "Retries"},
                                           {"interval", "Interval"},
                                           {"timeout", "Timeout"},
                                           {"start-period", "StartPeriod"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *text = draft_flag(draft, names[i][0]);
        int64_t duration = 0;
        uint32_t count = 0;
        if (!text)
            return false;
        if (i == 0 && *text && !parse_count(text, 0, INT32_MAX, &count))
            return fail(draft->error, "--retries takes a whole number");
        if (i > 0 && text[strspn(text, "0hms")] && !parse_duration(text, &duration, draft->error))
            return fail_within(draft->error, "--%s", names[i][0]);
        json_object_set_new(check, names[i][1], json_integer(duration ?: count));
    }
    return true;
}

bool apply_health_check(struct draft *draft)
{
    const char *rest = draft->instruction->rest, *command = rest + word_length(rest, 0);
    AUTO_STRINGS struct string_list words = {0};
    bool has_command = command - rest == 3 && strncasecmp(rest, "CMD", 3) == 0 && *command;
    command += strspn(command, BLANKS);
    if (!has_command && strcasecmp(rest, "NONE") != 0)
        return fail(draft->error, "write HEALTHCHECK CMD and a command, or HEALTHCHECK NONE");
    string_list_add(&words, has_command ? "CMD" : "NONE");
    json_t *test = !has_command || words_from_json(command, &words)
                       ? json_texts(&words)
                       : json_pack("[ss]", "CMD-SHELL", command);
    json_t *check = json_pack("{so}", "Test", test);
    json_object_set_new(draft->config, "Healthcheck", check);
    return add_health_numbers(draft, check);
}

bool apply_trigger(struct draft *draft)
{
    const char *text = draft->instruction->text;
    text += strspn(text, BLANKS) + strlen("ONBUILD");
    return json_array_append_new(json_object_get(draft->config, "OnBuild"),
                                 json_string(text + strspn(text, BLANKS))) == 0;
}
