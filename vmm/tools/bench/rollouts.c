/* What many runs of one task cost: inputs, patches, images, checkpoints and forks. Each figure is
 * compared with Cordon's own in a smaller case. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "tools/bench/bench.h"
#include "tools/bench/workload.h"
#include "tools/report/reader.h"

enum { FILES_IN_A_FOLDER = 100, IMAGES = 20 };

static bool is_baseline(const struct trial *trial)
{
    return trial->backend == &cordon_baseline_backend;
}

/* Adds its time to `*value`. What it prints must have `expected`. */
static bool timed(const struct trial *trial, const char *const *words, const char *expected,
                  double *value, struct error *error)
{
    LAUNCH(launch);
    AUTO_BUFFER struct buffer printed = {0};
    if (strcmp(words[0], "cordon") == 0)
        launch_add(&launch, trial->site->cordon);
    else if (!launch_add_tool(&launch, words[0], error))
        return false;
    launch_add_all(&launch, words + 1);
    if (!process_run(&launch, &printed, error))
        return false;
    if (value)
        *value += (double)(clock_now() - process_started_at()) / MILLISECOND;
    return strstr(buffer_text(&printed), expected) ||
           fail(error, "%s %s did not print %s", words[0], words[1], expected);
}

#define TIMED(value, expected, ...) \
    timed(trial, (const char *const[]){__VA_ARGS__, NULL}, expected, value, error)
#define UNTIMED(...) TIMED(NULL, "", __VA_ARGS__)

/* A folder of small files, and beside it a policy that has it as an input. Gives its path. */
static char *obtain_files(const struct trial *trial, uint64_t count, struct error *error)
{
    AUTO_FREE char *top = heap_format("%s/files-%" PRIu64, trial->site->folder, count);
    AUTO_FREE char *policy = heap_format("%s.ini", top);
    AUTO_FREE char *text = heap_format(
        "[input files]\nfrom = %s\npath = /in\n%s", path_name(top),
        trial->workload->sample == sample_patch ? "[output patch]\nchanges = files\n" : "");
    for (uint64_t i = access(top, F_OK) == 0 ? count : 0; i < count; i++) {
        AUTO_FREE char *path =
            heap_format("%s/%" PRIu64 "/%" PRIu64, top, i / FILES_IN_A_FOLDER, i);
        AUTO_FREE char *folder = path_parent(path);
        if (i % FILES_IN_A_FOLDER == 0)
            make_folders(folder, 0755);
        if (!file_write(path, "a line\n", error))
            return NULL;
    }
    /* Files that have only just changed are not taken as settled. */
    return file_write(policy, text, error) && rest(trial->warming * SECOND, error)
               ? heap_string(top)
               : NULL;
}

bool sample_input(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *files = obtain_files(trial, trial->amount, error);
    AUTO_FREE char *policy = heap_format("%s.ini", files ?: "");
    *value = 0;
    return files &&
           (is_baseline(trial)
                ? TIMED(value, "hello", "cordon", "run", "--", "/bin/echo", "hello") &&
                      TIMED(value, "/0/1", "find", files, "-name", "1")
                : TIMED(value, "a line", "cordon", "run", "-p", policy, "--", "cat", "/in/0/1"));
}

bool sample_patch(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *files =
        obtain_files(trial, trial->amount / (is_baseline(trial) ? 10 : 1), error);
    AUTO_FREE char *policy = heap_format("%s.ini", files ?: "");
    AUTO_FREE char *output = heap_format("patch=%s/one.patch", trial->site->folder);
    const char *patch = strchr(output, '=') + 1;
    *value = 0;
    return files &&
           TIMED(value, "", "cordon", "run", "-p", policy, "--output", output, "--", "sh", "-c",
                 "echo more >>/in/0/1") &&
           TIMED(NULL, " a line\n+more\n", "cat", patch) && UNTIMED("rm", patch);
}

/* Half of the bytes are in small files, and half in large ones. */
static bool write_noise(const char *top, const char *name, uint64_t size, struct error *error)
{
    static uint8_t noise[1 << 20];
    for (uint64_t i = 0, step; size > 0; i++, size -= step) {
        AUTO_FREE char *path =
            heap_format("%s/%" PRIu64 "/%s%" PRIu64, top, i / FILES_IN_A_FOLDER, name, i);
        AUTO_FREE char *folder = path_parent(path);
        step = MIN(size, i % FILES_IN_A_FOLDER ? sizeof noise / FILES_IN_A_FOLDER : sizeof noise);
        AUTO_CLOSE int file =
            make_folders(folder, 0755) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644) : -1;
        if (getrandom(noise, step, 0) < 0 || !write_all(file, noise, step))
            return fail_errno(error, "cannot write %s", path);
    }
    return true;
}

static bool weigh_images(const struct trial *trial, double *value, struct error *error)
{
    LAUNCH(launch);
    AUTO_BUFFER struct buffer printed = {0};
    launch_add(&launch, trial->site->cordon, "df", "--json");
    if (!process_run(&launch, &printed, error))
        return false;
    json_auto_t *rows = json_loads(buffer_text(&printed), 0, NULL);
    *value = (double)audit_number(entry_with(rows, "kind", "images"), "bytes") / (1 << 20);
    return true;
}

bool sample_image_space(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *root = path_join(trial->site->folder, "image"), *own = path_join(root, "3/own");
    uint64_t size = trial->amount << 20;
    if (trial->warming)
        return true;
    bool is_made = write_noise(root, "base", size, error) &&
                   UNTIMED("cordon", "image", "import", root, "base");
    for (int i = 0; is_made && i < IMAGES; i++) {
        AUTO_FREE char *name = heap_format("own:%d", i);
        is_made = write_noise(own, "own", size / 50, error) &&
                  UNTIMED("cordon", "image", "import", is_baseline(trial) ? own : root, name);
    }
    is_made = is_made && weigh_images(trial, value, error);
    for (int i = 0; is_made && i < IMAGES; i++) {
        AUTO_FREE char *name = heap_format("own:%d", i);
        is_made = UNTIMED("cordon", "image", "rm", name);
    }
    return remove_tree(AT_FDCWD, root) && is_made && UNTIMED("cordon", "image", "rm", "base");
}

/* Gives the names that it printed to `cordon stop`. */
static bool time_forks(const struct trial *trial, const char *name, uint64_t count, double *value,
                       struct error *error)
{
    LAUNCH(forking);
    LAUNCH(stopping);
    AUTO_BUFFER struct buffer printed = {0};
    launch_add(&forking, trial->site->cordon, "fork", name, "-n");
    launch_add_format(&forking, "%" PRIu64, count);
    if (!process_run(&forking, &printed, error))
        return false;
    *value = (double)(clock_now() - process_started_at()) / MILLISECOND / (double)count;
    launch_add(&stopping, trial->site->cordon, "stop");
    AUTO_FREE char *names = heap_string(buffer_text(&printed));
    for (char *rest = names, *fork; (fork = strsep(&rest, "\n")) && *fork;)
        launch_add(&stopping, fork);
    return UNTIMED("cordon", "exec", stopping.words.items[stopping.words.count - 1], "--",
                   "true") &&
           process_run(&stopping, NULL, error);
}

/* A rollback would end the driver, so each step is a command of its own. */
bool sample_branching(struct trial *trial, double *value, struct error *error)
{
    const char *name = trial->box->name, *verb = trial->workload->verb;
    AUTO_FREE char *filling =
        heap_format("cd /dev/shm; test -e used && exit; mount -o remount,size=95%% .; yes | head "
                    "-c 1048576 >/tmp/one; "
                    "for i in $(seq %" PRIu64 "); do cat /tmp/one; done >used",
                    is_baseline(trial) ? 64 : trial->amount);
    *value = 0;
    if ((trial->warming && !UNTIMED("cordon", "exec", name, "--", "sh", "-ec", filling)) ||
        !UNTIMED("cordon", "checkpoint", name, "before") ||
        !UNTIMED("cordon", "exec", name, "--", "sh", "-ec",
                 "for i in $(seq 8); do cat /tmp/one; done >/written"))
        return false;
    if (strcmp(verb, "fork") == 0)
        return time_forks(trial, name, 1, value, error);
    return strcmp(verb, "checkpoint") == 0
               ? TIMED(value, "after", "cordon", verb, name, "after")
               : TIMED(value, "", "cordon", verb, name, "before") &&
                     TIMED(value, "", "cordon", "exec", name, "--", "true");
}

bool sample_forks(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *policy = path_join(trial->site->folder, "parent.ini");
    *value = 0;
    if (!file_write(policy, "[limits]\ntime = 1h\n", error) ||
        !TIMED(value, "parent", "cordon", "start", "-p", policy, "--name", "parent"))
        return false;
    /* A guest reports its free memory in its first seconds, which a start does not wait for. */
    bool is_timed =
        is_baseline(trial) ||
        (rest(5 * SECOND, error) && time_forks(trial, "parent", trial->amount, value, error));
    return UNTIMED("cordon", "stop", "parent") && is_timed;
}
