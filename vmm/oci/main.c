/* cordon-oci: makes each container of Podman, Docker or containerd a sandbox. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/text.h"
#include "base/version.h"
#include "oci/verbs.h"

#define AT(field) offsetof(struct arguments, field)
#define MAKERS " create run "
#define STARTERS " create run exec "

static const struct flag {
    const char *verbs; /* NULL for one that comes before the verb */
    char letter;
    const char *name;
    enum { SWITCH, VALUE, LIST } kind;
    size_t offset;
} flags[] = {
    {NULL, 0, "root", VALUE, AT(root)},
    {NULL, 0, "policy", VALUE, AT(policy)},
    {NULL, 0, "log", VALUE, AT(log)},
    {NULL, 0, "log-format", VALUE, AT(log_format)},
    {NULL, 0, "systemd-cgroup", SWITCH, AT(systemd_cgroup)},
    {NULL, 0, "debug", SWITCH, AT(ignored_switch)},
    {NULL, 0, "log-level", VALUE, AT(ignored_value)},
    {NULL, 0, "rootless", VALUE, AT(ignored_value)},
    {NULL, 0, "criu", VALUE, AT(ignored_value)},
    {NULL, 0, "cgroup-manager", VALUE, AT(ignored_value)},
    {MAKERS, 'b', "bundle", VALUE, AT(bundle)},
    {MAKERS, 0, "no-pivot", SWITCH, AT(ignored_switch)},
    {MAKERS, 0, "no-new-keyring", SWITCH, AT(ignored_switch)},
    {" run ", 0, "no-subreaper", SWITCH, AT(ignored_switch)},
    {" run ", 0, "keep", SWITCH, AT(keep)},
    {STARTERS, 0, "pid-file", VALUE, AT(pid_file)},
    {STARTERS, 0, "console-socket", VALUE, AT(console_socket)},
    {STARTERS, 0, "preserve-fds", VALUE, AT(preserve_fds)},
    {" run exec ", 'd', "detach", SWITCH, AT(detach)},
    {" exec ", 'p', "process", VALUE, AT(process)},
    {" exec ", 't', "tty", SWITCH, AT(tty)},
    {" exec ", 0, "cwd", VALUE, AT(cwd)},
    {" exec ", 'e', "env", LIST, AT(variables)},
    {" exec ", 'u', "user", VALUE, AT(user)},
    {" exec ", 'g', "additional-gids", LIST, AT(groups)},
    {" exec ", 'c', "cap", LIST, AT(capabilities)},
    {" exec ", 0, "no-new-privs", SWITCH, AT(no_new_privileges)},
    {" kill ", 'a', "all", SWITCH, AT(all)},
    {" delete ", 'f', "force", SWITCH, AT(force)},
    {" list ps ", 'f', "format", VALUE, AT(format)},
    {" list ", 'q', "quiet", SWITCH, AT(quiet)},
};

enum { ANY = 1 << 30 };

static const struct verb {
    const char *name, *operands;
    int least, most;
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
    {"ps", "ID", 1, ANY, verb_ps, "List the host processes that stand for it and its execs"},
    {"list", "", 0, 0, verb_list, "List the containers"},
    {"features", "", 0, 0, verb_features, "Print what this runtime supports"},
};

static struct arguments arguments;

void report(const char *level, const struct error *error)
{
    say("%s", error->message);
    if (!arguments.log)
        return;
    json_auto_t *record = json_pack("{ss so so}", "level", level, "msg", json_text(error->message),
                                    "time", json_time(clock_read(CLOCK_REALTIME)));
    AUTO_FREE char *json = json_line(record);
    AUTO_FREE char *text = text_escape(error->message, strlen(error->message), ESCAPE_CONTROLS);
    AUTO_CLOSE int log = open(arguments.log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (strcmp(arguments.log_format ?: "", "json") == 0)
        dprintf(log, "%s\n", json);
    else
        dprintf(log, "%s %s: %s\n", json_string_value(json_object_get(record, "time")), level,
                text);
}

static bool belongs(const struct flag *flag, const struct verb *verb)
{
    AUTO_FREE char *word = heap_format(" %s ", verb ? verb->name : "");
    return flag->verbs ? verb && strstr(flag->verbs, word) : !verb;
}

static void print_flags(const struct verb *verb)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (belongs(flag, verb) && flag->offset != AT(ignored_value) &&
            flag->offset != AT(ignored_switch))
            printf(" [--%s%s]", flag->name, flag->kind == SWITCH ? "" : " VALUE");
}

static _Noreturn void print_help(const struct verb *verb)
{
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

static void take_flag(const struct flag *flag, const char *value)
{
    void *field = (char *)&arguments + flag->offset;
    if (flag->kind == SWITCH)
        *(bool *)field = !value || strcmp(value, "false") != 0;
    else if (flag->kind == VALUE)
        *(const char **)field = value;
    else
        string_list_add(field, value);
}

/* Takes the flags that follow words[0], and leaves `optind` at the first operand. */
static bool read_flags(const struct verb *verb, int count, char **words, struct error *error)
{
    enum { FIRST_NAMED = 256 };
    struct option options[COUNT_OF(flags) + 3] = {{"help", 0, NULL, 'h'},
                                                  {"version", 0, NULL, 'v'}};
    AUTO_BUFFER struct buffer letters = {0};
    size_t used = 2;
    /* What follows the id of some is not ours. */
    buffer_add_text(&letters, !verb || verb->most == ANY ? "+:hv" : ":hv");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!belongs(&flags[i], verb))
            continue;
        bool is_switch = flags[i].kind == SWITCH;
        options[used++] =
            (struct option){flags[i].name, is_switch ? optional_argument : required_argument, NULL,
                            FIRST_NAMED + (int)i};
        if (flags[i].letter)
            buffer_add(&letters, (char[]){flags[i].letter, ':'}, is_switch ? 1 : 2);
    }
    optind = 0;
    for (int found;
         (found = getopt_long(count, words, buffer_text(&letters), options, NULL)) >= 0;) {
        if (found == 'h')
            print_help(verb);
        if (found == 'v')
            exit(puts("cordon-oci version " CORDON_VERSION "\nspec: " OCI_VERSION) < 0);
        if (found == '?' || found == ':')
            return fail(error, "the flag %s %s; see `cordon-oci %s%s--help`", words[optind - 1],
                        found == '?' ? "is not known" : "needs a value", verb ? verb->name : "",
                        verb ? " " : "");
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            if (found == FIRST_NAMED + (int)i ||
                (found == flags[i].letter && belongs(&flags[i], verb)))
                take_flag(&flags[i], optarg);
    }
    return true;
}

/* Under a rootless engine this is root only of a user namespace. */
static bool is_real_root(void)
{
    AUTO_BUFFER struct buffer map = {0};
    return geteuid() == 0 && (!read_file(AT_FDCWD, "/proc/self/uid_map", 4096, &map) ||
                              strstr(buffer_text(&map), " 4294967295"));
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

static bool dispatch(int count, char **words, struct error *error)
{
    if (!read_flags(NULL, count, words, error))
        return false;
    count -= optind;
    words += optind;
    const struct verb *verb = verbs;
    while (count > 0 && verb < verbs + COUNT_OF(verbs) && strcmp(verb->name, words[0]) != 0)
        verb++;
    if (count <= 0 || verb == verbs + COUNT_OF(verbs))
        return fail(error, "the verb \"%s\" is not supported; see `cordon-oci --help`",
                    count > 0 ? words[0] : "");
    if (!read_flags(verb, count, words, error))
        return false;
    if (count - optind < verb->least || count - optind > verb->most)
        return fail(error, "write `cordon-oci %s [FLAGS] %s`", verb->name, verb->operands);
    if (strcmp(arguments.preserve_fds ?: "0", "0") != 0)
        return fail(error,
                    "--preserve-fds is refused: a descriptor cannot enter a VM; leave it out");
    arguments.id = words[optind];
    arguments.rest = words + optind + (arguments.id != NULL);
    arguments.rest += arguments.rest[0] && strcmp(arguments.rest[0], "--") == 0;
    return (verb->run == verb_features || choose_places(error)) && verb->run(&arguments, error) &&
           (fflush(stdout) == 0 || fail_errno(error, "cannot write to stdout"));
}

int main(int count, char **words)
{
    struct error error;
    /* What outlives this command must hold nothing that its engine left open. */
    close_range(STDERR_FILENO + 1, ~0U, 0);
    reserve_standard_descriptors();
    json_use_checked_heap();
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (dispatch(count, words, &error))
        return arguments.status;
    report("error", &error);
    return 1;
}
