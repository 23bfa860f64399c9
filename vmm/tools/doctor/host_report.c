/* The checks' and the trials' words may hold paths, which may hold a user's or a project's name. So
 * every path but the system's own is taken out, and nothing else here names the host or its user.
 */
#include "tools/doctor/host_report.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/base/tool.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"

enum { OUTPUT_MAX = 4 << 20 };

/* A path may have spaces, so it is taken to go on to the next mark. */
static json_t *without_paths(const char *text)
{
    AUTO_BUFFER struct buffer rest = {0};
    for (const char *at = text; *at;) {
        bool is_path = *at == '/' && (at == text || !isalnum((unsigned char)at[-1])) &&
                       strncmp(at, "/dev/", 5) != 0 && strncmp(at, "/etc/cordon/", 12) != 0;
        if (is_path)
            buffer_add_text(&rest, "PATH");
        else
            buffer_add(&rest, at, 1);
        at += is_path ? strcspn(at, ":;") : 1;
    }
    return json_text(buffer_text(&rest));
}

static void drop_errors(void)
{
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

static bool run(char **words, struct buffer *output)
{
    AUTO_CLOSE int file = memfd_create("output", MFD_CLOEXEC);
    AUTO_FREE char *program = words[0] = place_of_builtin(words[0]);
    pid_t child = tool_start(words, file, NULL, 0, drop_errors);
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && lseek(file, 0, SEEK_SET) == 0 &&
           read_to_end(file, OUTPUT_MAX, output) && status == 0;
}

static json_t *try_conformance(bool *passed)
{
    AUTO_BUFFER struct buffer output = {0};
    say("running the conformance trials");
    *passed = run((char *[]){"conformance", NULL}, &output);
    json_t *lines = json_array();
    for (char *rest = buffer_text(&output), *line; (line = strsep(&rest, "\n")) && *line;) {
        say("%s", line);
        json_array_append_new(lines, without_paths(line));
    }
    return lines;
}

static json_t *measure(void)
{
    AUTO_BUFFER struct buffer output = {0};
    say("running a short benchmark");
    run((char *[]){"cordon", "bench", "--quick", "--json", "--only", "start,exec,compute,fork",
                   NULL},
        &output);
    json_auto_t *results = json_loads(buffer_text(&output), 0, NULL);
    json_t *figures = json_object(), *workload, *result;
    size_t i, k;
    json_array_foreach (json_object_get(results, "workloads"), i, workload)
        json_array_foreach (json_object_get(workload, "results"), k, result) {
            AUTO_FREE char *name =
                heap_format("%s, %s, in %s", json_string_value(json_object_get(workload, "name")),
                            json_string_value(json_object_get(result, "backend")),
                            json_string_value(json_object_get(workload, "unit")));
            json_object_set(figures, name, json_object_get(result, "median"));
        }
    return figures;
}

static json_t *describe_cpu(void)
{
    static const char *const keys[] = {"vendor_id", "cpu family",      "model",   "model name",
                                       "stepping",  "microcode",       "flags",   "bugs",
                                       "Features",  "CPU implementer", "CPU part"};
    AUTO_BUFFER struct buffer text = {0};
    json_t *cpu = json_object();
    read_file(AT_FDCWD, "/proc/cpuinfo", OUTPUT_MAX, &text);
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n")) && *line;)
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strcspn(line, "\t") == strlen(keys[i]) &&
                strncmp(line, keys[i], strlen(keys[i])) == 0)
                json_object_set_new(cpu, keys[i],
                                    json_text(strstr(line, ": ") ? strstr(line, ": ") + 2 : ""));
    return cpu;
}

bool host_report_write(const char *path, json_t *checks, bool is_ready, bool *passed,
                       struct error *error)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) {
        error_set_errno(error, "cannot make %s", path);
        return fail_remedy(error, "name a new file");
    }
    struct utsname system = {0};
    uname(&system);
    json_auto_t *report = json_deep_copy(checks);
    json_t *check;
    size_t i;
    json_array_foreach (json_object_get(report, "checks"), i, check)
        json_object_set_new(check, "detail",
                            without_paths(json_string_value(json_object_get(check, "detail"))));
    *passed = false;
    json_object_set_new(report, "version", json_string(CORDON_VERSION));
    json_object_set_new(report, "kernel", json_text(system.release));
    json_object_set_new(report, "cpu", describe_cpu());
    json_object_set_new(report, "conformance", is_ready ? try_conformance(passed) : json_null());
    json_object_set_new(report, "benchmark", is_ready ? measure() : json_null());
    return (json_dumpfd(report, file, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0 &&
            write_all(file, "\n", 1)) ||
           fail_errno(error, "cannot write %s", path);
}
