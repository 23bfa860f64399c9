#include "audit/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "base/text.h"

struct audit_log audit_log_new(void)
{
    struct audit_log log = {.fd = -1};
    uint8_t random[5];
    INVARIANT(getrandom(random, sizeof random, 0) == sizeof random);
    struct tm calendar = calendar_of(clock_read(CLOCK_REALTIME));
    size_t length = strftime(log.run_id, sizeof log.run_id, "%Y%m%d-%H%M%S-", &calendar);
    text_hex(log.run_id + length, random, sizeof random);
    memset(log.head.hex, '0', sizeof log.head.hex - 1);
    return log;
}

static char *choose_path(const struct audit_log *log, const char *path, struct error *error)
{
    if (path) {
        char *resolved = path_resolve(path);
        if (!resolved)
            error_set_errno(error, "cannot write the audit log %s", path);
        return resolved;
    }
    AUTO_FREE char *state = place_of_state(error);
    return state ? heap_format("%s/audit/%s.jsonl", state, log->run_id) : NULL;
}

bool audit_log_open(struct audit_log *log, const char *path, struct error *error)
{
    AUTO_FREE char *chosen = choose_path(log, path, error);
    if (!chosen)
        return false;
    AUTO_FREE char *folder = path_parent(chosen);
    AUTO_CLOSE int fd =
        make_folders(folder, path ? 0777 : 0700)
            ? open(chosen, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600)
            : -1;
    bool taken = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot write the audit log %s", chosen);
        return fail_remedy(error, "no task runs without one: name another file with --audit");
    }
    if (!S_ISREG(status.st_mode))
        return fail(error,
                    "the audit log %s is not a plain file; no task runs without one: name another "
                    "with --audit",
                    chosen);
    if (taken || status.st_size > 0)
        return fail(error,
                    "%s is not empty or is in use, and each run has an audit log of its own; name "
                    "a new file with --audit",
                    chosen);
    log->fd = descriptor_take(&fd);
    log->path = heap_string(chosen);
    return true;
}

static bool break_log(struct audit_log *log, struct error *error)
{
    log->broken = true;
    return fail_errno(error, "cannot write the audit log %s", log->path);
}

bool audit_log_write(struct audit_log *log, const char *event, json_t *fields, struct error *error)
{
    json_auto_t *owned = fields;
    INVARIANT(owned);
    if (log->broken)
        return fail(error, "cannot write the audit log %s", log->path);

    json_auto_t *record =
        json_pack("{si sI so ss ss}", "format", AUDIT_FORMAT, "seq", (json_int_t)log->count, "time",
                  json_time(clock_read(CLOCK_REALTIME)), "run", log->run_id, "event", event);
    json_object_update_missing(record, owned);
    json_object_set_new(record, "prev", json_string(log->head.hex));

    AUTO_FREE char *hashed = json_line(record);
    hashed[strlen(hashed) - 1] = '\0';
    struct digest hash = digest_of(hashed, strlen(hashed));
    AUTO_FREE char *line = heap_format("%s,\"hash\":\"%s\"}\n", hashed, hash.hex);
    if (!write_all(log->fd, line, strlen(line)))
        return break_log(log, error);
    log->head = hash;
    log->count++;
    return true;
}

bool audit_log_sync(struct audit_log *log, struct error *error)
{
    return fdatasync(log->fd) == 0 || break_log(log, error);
}

void audit_log_close(struct audit_log *log)
{
    descriptor_close(&log->fd);
    free(log->path);
    log->path = NULL;
}
