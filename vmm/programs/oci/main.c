/* cordon-oci: makes each container of Podman, Docker or containerd a sandbox. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/container/namespaces.h"
#include "host/container/reporting.h"
#include "host/container/verbs.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/flags/flags.h"

#define MAKERS " create run "
#define STARTERS " create run exec "

const bool flags_are_runcs = true;

static struct arguments arguments;
static bool wants_version, ignored_switch;
static const char *ignored_value;

static const struct verbs_flag {
    const char *verbs; /* NULL for one that comes before the verb */
    struct flag flag;
} flags[] = {
    {NULL, {0, "root", .kind = FLAG_VALUE, &arguments.root}},
    {NULL, {0, "policy", .kind = FLAG_VALUE, &arguments.policy}},
    {NULL, {0, "log", .kind = FLAG_VALUE, &arguments.log}},
    {NULL, {0, "log-format", .kind = FLAG_VALUE, &arguments.log_format}},
    {NULL, {0, "systemd-cgroup", .kind = FLAG_SWITCH, &arguments.systemd_cgroup}},
    {NULL, {0, "debug", .kind = FLAG_SWITCH, &ignored_switch}},
    {NULL, {0, "log-level", .kind = FLAG_VALUE, &ignored_value}},
    {NULL, {0, "rootless", .kind = FLAG_VALUE, &ignored_value}},
    {NULL, {0, "criu", .kind = FLAG_VALUE, &ignored_value}},
    {NULL, {0, "cgroup-manager", .kind = FLAG_VALUE, &ignored_value}},
    {MAKERS, {'b', "bundle", .kind = FLAG_VALUE, &arguments.bundle}},
    {MAKERS, {0, "no-pivot", .kind = FLAG_SWITCH, &ignored_switch}},
    {MAKERS, {0, "no-new-keyring", .kind = FLAG_SWITCH, &ignored_switch}},
    {" run ", {0, "no-subreaper", .kind = FLAG_SWITCH, &ignored_switch}},
    {" run ", {0, "keep", .kind = FLAG_SWITCH, &arguments.keep}},
    {STARTERS, {0, "pid-file", .kind = FLAG_VALUE, &arguments.pid_file}},
    {STARTERS, {0, "console-socket", .kind = FLAG_VALUE, &arguments.console_socket}},
    {STARTERS, {0, "preserve-fds", .kind = FLAG_VALUE, &arguments.preserve_fds}},
    {" run exec ", {'d', "detach", .kind = FLAG_SWITCH, &arguments.detach}},
    {" exec ", {'p', "process", .kind = FLAG_VALUE, &arguments.process}},
    {" exec ", {'t', "tty", .kind = FLAG_SWITCH, &arguments.tty}},
    {" exec ", {0, "cwd", .kind = FLAG_VALUE, &arguments.cwd}},
    {" exec ", {'e', "env", .kind = FLAG_LIST, &arguments.variables}},
    {" exec ", {'u', "user", .kind = FLAG_VALUE, &arguments.user}},
    {" exec ", {'g', "additional-gids", .kind = FLAG_LIST, &arguments.groups}},
    {" exec ", {'c', "cap", .kind = FLAG_LIST, &arguments.capabilities}},
    {" exec ", {0, "no-new-privs", .kind = FLAG_SWITCH, &arguments.no_new_privileges}},
    {" kill ", {'a', "all", .kind = FLAG_SWITCH, &arguments.all}},
    {" delete ", {'f', "force", .kind = FLAG_SWITCH, &arguments.force}},
    {" list ps ", {'f', "format", .kind = FLAG_VALUE, &arguments.format}},
    {" list ", {'q', "quiet", .kind = FLAG_SWITCH, &arguments.quiet}},
};

enum { ANY = 1 << 30 };

static const struct verb {
    const char *name, *operands;
    size_t least, most;
    verb_function *run;
    const char *summary;
} verbs[] = {
    {"create", "ID", 1, 1, verb_create, "Make a container from a bundle, ready to start"},
    {"start", "ID", 1, 1, verb_start, "Run its program"},
    {"run", "ID", 1, 1, verb_run, "Create, start, wait for and delete one"},
    {"exec", "ID [COMMAND...]", 1, ANY, verb_exec, "Run another program in it"},
    {"kill", "ID [SIGNAL]", 1, 2, verb_kill, "Send its program a signal (default TERM)"},
    {"pause", "ID", 1, 1, verb_pause, "Stop its VM's CPUs"},
    {"resume", "ID", 1, 1, verb_resume, "Let them go on"},
    {"delete", "ID", 1, 1, verb_delete, "Remove all of it but its audit log"},
    {"state", "ID", 1, 1, verb_state, "Print its state"},
    {"ps", "ID", 1, ANY, verb_ps, "List its processes"},
    {"list", "", 0, 0, verb_list, "List the containers"},
    {"features", "", 0, 0, verb_features, "Print what this runtime supports"},
};

static bool belongs(const struct verbs_flag *flag, const struct verb *verb)
{
    AUTO_FREE char *word = heap_format(" %s ", verb ? verb->name : "");
    return flag->verbs ? verb && strstr(flag->verbs, word) : !verb;
}

static void print_flags(const struct verb *verb)
{
    for (const struct verbs_flag *each = flags; each < flags + COUNT_OF(flags); each++)
        if (belongs(each, verb) && each->flag.field != &ignored_value &&
            each->flag.field != &ignored_switch)
            printf(" [--%s%s]", each->flag.name, each->flag.kind == FLAG_SWITCH ? "" : " VALUE");
}

static const struct verb *verb_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(verbs[i].name, name) == 0)
            return &verbs[i];
    return NULL;
}

void flags_print_help(const struct command_spec *command)
{
    const struct verb *verb = verb_named(command->name);
    fputs("Usage: cordon-oci", stdout);
    print_flags(NULL);
    printf(" %s", verb ? verb->name : "VERB");
    if (verb) {
        print_flags(verb);
        printf(" %s\n\n%s.\n", verb->operands, verb->summary);
        exit(0);
    }
    puts("\n\nAn OCI runtime, with runc's command line, that runs each container in a sandbox.\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        printf("  %-9s %s\n", verbs[i].name, verbs[i].summary);
    exit(0);
}

static bool read_flags(const struct verb *verb, char **words, struct string_list *operands,
                       struct error *error)
{
    struct flag own[COUNT_OF(flags) + 2] = {{'v', "version", .kind = FLAG_SWITCH, &wants_version}};
    for (size_t i = 0, used = 1; i < COUNT_OF(flags); i++)
        if (belongs(&flags[i], verb)) {
            own[used] = flags[i].flag;
            own[used++].value_name = "VALUE";
        }
    /* What follows the id of some is not ours. */
    struct command_spec command = {verb ? verb->name : "", .flags = own,
                                   .operands.most = verb && verb->most != ANY ? ANY_NUMBER : 0};
    bool is_read = flags_parse(&command, words + (*words != NULL), operands, error);
    reports_go_to(arguments.log, arguments.log_format);
    if (wants_version)
        exit(puts("cordon-oci version " CORDON_VERSION "\nspec: " OCI_VERSION) < 0);
    return is_read ||
           fail_remedy(error, "see `cordon-oci %s%s--help`", command.name, verb ? " " : "");
}

/* An engine's environment differs from one call to the next, so root's places are fixed. */
static bool choose_places(struct error *error)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR") ?: "";
    bool is_root = is_real_root();
    if (is_root && !*(getenv("CORDON_HOME") ?: ""))
        setenv("CORDON_HOME", "/var/lib/cordon", true);
    /* The supervisor leaves the working folder. */
    AUTO_FREE char *home =
        *(getenv("CORDON_HOME") ?: "") ? path_resolve(getenv("CORDON_HOME")) : NULL;
    if (home)
        setenv("CORDON_HOME", home, true);
    if (!arguments.root && (is_root || *runtime == '/'))
        arguments.root = path_join(is_root ? "/run" : runtime, "cordon-oci");
    return arguments.root || fail(error, "XDG_RUNTIME_DIR is not set; give --root FOLDER");
}

static bool dispatch(char **words, struct error *error)
{
    static struct string_list rest, operands;
    if (!read_flags(NULL, words, &rest, error))
        return false;
    const char *name = rest.count ? rest.items[0] : "";
    const struct verb *verb = verb_named(name);
    if (!verb)
        return fail(error, "the verb \"%s\" is not supported; see `cordon-oci --help`", name);
    if (!read_flags(verb, rest.items, &operands, error))
        return false;
    if (operands.count < verb->least || operands.count > verb->most)
        return fail(error, "write `cordon-oci %s [FLAGS] %s`", verb->name, verb->operands);
    if (strcmp(arguments.preserve_fds ?: "0", "0") != 0)
        return fail(error,
                    "--preserve-fds is refused: a descriptor cannot enter a VM; leave it out");
    arguments.id = operands.count ? operands.items[0] : NULL;
    arguments.rest = operands.count ? operands.items + 1 : (char *[]){NULL};
    arguments.rest += arguments.rest[0] && strcmp(arguments.rest[0], "--") == 0;
    return (verb->run == verb_features || choose_places(error)) && verb->run(&arguments, error) &&
           print_flush(error);
}

int main(int count, char **words)
{
    struct error error;
    enum { DOUBLE_SECONDS = 10 };
    if (getenv(DOUBLE_VARIABLE))
        return (int)sleep(DOUBLE_SECONDS);
    /* What outlives this command must hold nothing that its engine left open. */
    close_range(STDERR_FILENO + 1, ~0U, 0);
    reserve_standard_descriptors();
    json_use_checked_heap();
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (dispatch(words, &error))
        return arguments.status;
    report("error", &error);
    return 1;
}
