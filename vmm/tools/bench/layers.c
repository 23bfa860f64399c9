/* Cordon's own layers, each timed by itself through the code that a sandbox uses. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "bench/contract.h"
#include "host/audit/log.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/spawn.h"
#include "tools/bench/workload.h"
#include "tools/report/reader.h"
#include "tools/report/terminal.h"

static bool hear_hello(int fd, struct error *error)
{
    enum { REPORT_MAX = 1024 };
    AUTO_BUFFER struct buffer report = {0};
    if (!await(fd, POLLIN, clock_now() + PATIENCE, true, error))
        return false;
    ssize_t got = read(fd, buffer_reserve(&report, REPORT_MAX), REPORT_MAX);
    report.length = got > 0 ? (size_t)got : 0;
    return check_hello(&report, error);
}

bool sample_jail(struct trial *trial, double *value, struct error *error)
{
    PROCESS(plain);
    LAUNCH(launch);
    struct helper jailed = NO_HELPER;
    struct helper_spec spec = {.program = "bench" DRIVER, .job = "", .job_size = 1};
    launch_add(&launch, trial->site->driver, "ready");
    int64_t begun = clock_now();
    bool reported = trial->backend->is_cordon
                        ? helper_start(&jailed, &spec, error) && hear_hello(jailed.control, error)
                        : process_start(&plain, &launch, error) && hear_hello(plain.output, error);
    *value = trial_figure(trial, clock_now() - begun);
    helper_end(&jailed);
    return reported;
}

static bool write_records(struct audit_log *log, uint64_t count, struct error *error)
{
    for (uint64_t i = 0; i < count; i++)
        if (!audit_log_write(log, "sample",
                             json_pack("{ss ss si sI}", "rule", "server", "host", SERVER_NAME,
                                       "port", 443, "connection", (json_int_t)i),
                             error))
            return false;
    return true;
}

/* Removes it too. */
static bool check_log(const char *path, uint64_t count, struct error *error)
{
    json_auto_t *verdict = log_verify(path, &(struct string_list){0}, error);
    unlink(path);
    return verdict && ((!audit_is(verdict, "state", "broken") &&
                        audit_number(verdict, "records") == (json_int_t)count) ||
                       fail(error, "wrong output: the log does not verify"));
}

static bool write_plain_lines(const char *path, uint64_t count, int64_t *time, struct error *error)
{
    enum { RECORD_SIZE = 310 };
    char line[RECORD_SIZE];
    memset(line, '\n', sizeof line);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int64_t begun = clock_now();
    for (uint64_t i = 0; i < count; i++)
        if (!write_all(file, line, sizeof line))
            return fail_errno(error, "cannot write %s", path);
    *time = clock_now() - begun;
    unlink(path);
    return true;
}

static bool write_log(const char *path, uint64_t count, bool whole, int64_t *time,
                      struct error *error)
{
    int64_t begun = clock_now();
    struct audit_log log = audit_log_new();
    bool written = audit_log_open(&log, path, error);
    begun = whole ? begun : clock_now();
    written =
        written && write_records(&log, count, error) && (!whole || audit_log_sync(&log, error));
    *time = clock_now() - begun;
    audit_log_close(&log);
    return written && check_log(path, count, error);
}

bool sample_audit_records(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *path = path_join(trial->site->folder, "audit.jsonl");
    int64_t time = 0;
    bool written = trial->backend->is_cordon ? write_log(path, trial->amount, false, &time, error)
                                             : write_plain_lines(path, trial->amount, &time, error);
    *value = trial_figure(trial, time);
    return written;
}

bool sample_audit_log(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *path = path_join(trial->site->folder, "audit.jsonl");
    int64_t time = 0;
    bool written = write_log(path, 4, true, &time, error);
    *value = trial_figure(trial, time);
    return written;
}
