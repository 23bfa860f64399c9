/* What the shells' completions (configs/completions) ask. Given the words of a command line, the
 * last being unfinished, it prints one line for each way to finish that word: the whole word, a tab
 * and a description. The line ":files" asks the shell to add the names of files. It says nothing of
 * an error, and never starts an emulated host. */
#include <string.h>

#include "host/control/registry.h"
#include "host/images/builtin.h"
#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "programs/cli/cli.h"
#include "programs/cli/help.h"
#include "tools/emulate/rendezvous.h"

struct completion {
    struct invocation invocation;
    const char *typed;
    size_t kept; /* how much of that comes before the value, as in --image=VALUE */
};

static void offer(const struct completion *completion, const char *start, const char *end,
                  const char *description)
{
    AUTO_FREE char *word =
        heap_format("%.*s%s%s", (int)completion->kept, completion->typed, start, end);
    if (strncmp(word, completion->typed, strlen(completion->typed)) == 0)
        printf("%s\t%s\n", word, description);
}

static bool emulated_host_is_up(void)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int folder = rendezvous_open(own_host_model(), &path, &(struct error){""});
    AUTO_CLOSE int keeper = folder < 0 ? -1 : socket_connect_in(folder, KEEPER_SOCKET);
    return keeper >= 0;
}

static void offer_names(const struct completion *completion, const char *end)
{
    struct error ignored;
    struct invocation copy = completion->invocation;
    if (copy.emulate) {
        /* The rest of the answer comes twice then, which shells do not mind. */
        if (emulated_host_is_up() && fflush(stdout) == 0)
            forward_to_emulated_host(&copy, false, false, &ignored);
        return;
    }
    AUTO_CLOSE int registry = registry_open(&ignored);
    AUTO_STRINGS struct string_list names = {0};
    if (registry < 0 || !list_folder(registry, &names))
        return;
    for (size_t i = 0; i < names.count; i++) {
        json_auto_t *entry = entry_read(registry, names.items[i]);
        if (entry)
            offer(completion, names.items[i], end, record_text(entry, "state"));
    }
}

static void offer_sandboxes(const struct completion *completion)
{
    offer_names(completion, "");
}

static void offer_guest_paths(const struct completion *completion)
{
    offer_names(completion, ":");
}

static void offer_images(const struct completion *completion)
{
    struct error ignored;
    json_auto_t *records = json_array();
    AUTO_FREE char *store = store_place(&ignored);
    if (store)
        store_list(store, records, &ignored);
    image_list_builtin(records);
    for (size_t i = 0; i < json_array_size(records); i++)
        offer(completion, record_text(json_array_get(records, i), "name"), "", "");
}

static void offer_files(const struct completion *completion)
{
    puts(":files");
}

static void offer_assigned_files(const struct completion *completion)
{
    if (strchr(completion->typed + completion->kept, '='))
        offer_files(completion);
}

/* By the word that stands for a value in the help. A flag's NAME is a new one and its DIR the
 * guest's, so some count only for operands. */
static const struct {
    const char *placeholder;
    void (*offer)(const struct completion *);
    bool in_flags_too;
} kinds[] = {
    {"NAME", offer_sandboxes, false},
    {"NAME:PATH", offer_guest_paths, false},
    {"HOST-PATH", offer_files, false},
    {"DIR", offer_files, false},
    {"SOURCE", offer_files, false},
    {"POLICY", offer_files, false},
    {"LOG", offer_files, false},
    {"LOG", offer_sandboxes, false},
    {"IMAGE", offer_images, true},
    {"FILE", offer_files, true},
    {"FILE.json", offer_files, true},
    {"OLD.json", offer_files, true},
    {"NAME=PATH", offer_assigned_files, true},
};

static void offer_values(const struct completion *completion, const char *placeholder, bool of_flag)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].placeholder, placeholder) == 0 && (kinds[i].in_flags_too || !of_flag))
            kinds[i].offer(completion);
    AUTO_FREE char *choices = strchr(placeholder, '|') ? heap_string(placeholder) : NULL;
    for (char *rest = choices, *choice; (choice = strsep(&rest, "|"));)
        offer(completion, choice, "", "");
}

/* Reads a usage such as "[-n N] NAME [FILE...] | HOST-PATH". */
static void offer_operand(const struct completion *completion, const char *usage, size_t wanted)
{
    AUTO_FREE char *words = heap_string(usage);
    size_t position = 0;
    bool in_flag = false;
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        if (in_flag || strncmp(word, "[-", 2) == 0 || strcmp(word, "[FLAGS]") == 0) {
            in_flag = !strchr(word, ']');
        } else if (strcmp(word, "|") == 0) {
            position = 0;
        } else {
            bool repeats = strstr(word, "...");
            word += strspn(word, "[");
            word[strcspn(word, ".]")] = '\0';
            if (position == wanted || (repeats && position < wanted))
                offer_values(completion, word, false);
            position++;
        }
    }
}

static void offer_flags(const struct completion *completion, const struct command_spec *command)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        offer(completion, "--", flag->name, flag->help);
    offer(completion, "--", "help", "Print the help");
}

/* The flag in this word, such as --image or -itw, that takes a value; else NULL. */
static const struct flag *flag_with_value(const struct command_spec *command, const char *word)
{
    AUTO_FREE char *name = heap_format("%.*s", (int)strcspn(word + 2, "="), word + 2);
    const struct flag *flag = word[1] == '-' ? flag_named(command, name) : NULL;
    for (const char *letter = word + 1; word[1] != '-' && *letter; letter++)
        if ((flag = flag_lettered(command, *letter)) && flag->kind != FLAG_SWITCH)
            return letter[1] ? NULL : flag;
    return flag && flag->kind != FLAG_SWITCH ? flag : NULL;
}

static void complete_arguments(struct completion *completion, const struct command_spec *command,
                               char **word)
{
    const struct flag *awaited = NULL;
    size_t operands = 0;
    bool in_flags = true;
    for (; word[1]; word++) {
        if (awaited)
            awaited = NULL;
        else if (!in_flags || **word != '-' || !(*word)[1])
            in_flags &= flags_may_follow(command, ++operands);
        else if (strcmp(*word, "--") == 0)
            in_flags = false;
        else if (!strchr(*word, '='))
            awaited = flag_with_value(command, *word);
    }
    if (in_flags && !awaited && strncmp(*word, "--", 2) == 0 && strchr(*word, '=')) {
        awaited = flag_with_value(command, *word);
        completion->kept = awaited ? strcspn(*word, "=") + 1 : 0;
    }
    if (awaited)
        offer_values(completion, awaited->value_name, true);
    else if (in_flags && **word == '-')
        offer_flags(completion, command);
    else
        offer_operand(completion, command->usage, operands);
}

void complete(const struct invocation *invocation)
{
    struct completion completion = {.invocation = *invocation};
    const struct command_spec *command = &cordon_command;
    char **word = invocation->words + 1;
    if (!*word)
        return;
    for (char **last = word; *last; last++)
        completion.typed = *last;
    word += skip_emulate_flags(word, &completion.invocation.emulate);
    word -= !*word;
    for (; command && command->subcommands && word[1]; word++)
        if (strcmp(*word, "help") != 0)
            command = command_find(command, *word, &(struct error){""});
    if (!command)
        return;
    if (!command->subcommands)
        complete_arguments(&completion, command, word);
    else if (**word == '-')
        offer_flags(&completion, command);
    else
        for (const struct command_spec *const *each = command->subcommands; *each; each++)
            offer(&completion, command_word(*each), "", (*each)->summary);
}
