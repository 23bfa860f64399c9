#include "host/audit/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

struct audit_log audit_log_new(void)
{
    struct audit_log log = {.fd = -1, .shared_file = -1};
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

bool audit_log_check(const struct audit_log *log, struct error *error)
{
    if (!log->broken)
        return true;
    errno = log->cause;
    error_set_errno(error, "cannot write the audit log %s", log->path);
    return fail_remedy(error, "no task runs without one: make room for it, or name another file "
                              "with --audit");
}

static bool break_log(struct audit_log *log, struct error *error)
{
    log->broken = true;
    log->cause = errno;
    return audit_log_check(log, error);
}

/* A writer puts the chain's next end beside its present one before it writes. The file's size then
 * says which of them is true, also if that writer was killed. */
struct shared_chain {
    struct chain_end {
        off_t size;
        uint64_t count;
        struct digest head;
    } ends[2];
    int writing_after; /* which of them; -1 between records */
};

bool audit_log_share(struct audit_log *log, struct error *error)
{
    struct shared_chain shared = {.ends = {{.head = log->head}, {.size = -1}}, .writing_after = -1};
    log->shared_file =
        memory_file_of(&(struct buffer){(uint8_t *)&shared, .length = sizeof shared});
    return log->shared_file >= 0 || fail_errno(error, "cannot share the audit log");
}

/* This kind of lock is a process's own, though the descriptor is shared. */
static bool set_lock(const struct audit_log *log, short type)
{
    return log->shared_file < 0 || fcntl(log->fd, F_SETLKW, &(struct flock){.l_type = type}) == 0;
}

static const struct chain_end *catch_up(struct audit_log *log)
{
    const struct chain_end *end = NULL;
    struct stat status;
    void *shared = log->shared
                       ?: mmap(NULL, sizeof *log->shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                               log->shared_file, 0);
    if (shared == MAP_FAILED)
        return NULL;
    log->shared = shared;
    if (fstat(log->fd, &status) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(log->shared->ends); i++)
        if (log->shared->ends[i].size == status.st_size)
            end = &log->shared->ends[i];
    /* A member that was killed halfway through a record must not take the others with it. */
    const struct chain_end *torn =
        log->shared->writing_after < 0 ? NULL : &log->shared->ends[log->shared->writing_after];
    errno = EIO;
    if (!end && torn && status.st_size > torn->size && ftruncate(log->fd, torn->size) == 0)
        end = torn;
    if (end) {
        log->count = end->count;
        log->head = end->head;
    }
    return end;
}

/* A full disk takes a part of a line, with which the log would look tampered with. */
static bool write_whole(const struct audit_log *log, const char *line)
{
    off_t before = lseek(log->fd, 0, SEEK_END);
    if (write_all(log->fd, line, strlen(line)))
        return true;
    int cause = errno;
    if (ftruncate(log->fd, before) == 0)
        errno = cause;
    return false;
}

/* A signature stands for all records up to its own, so those of at most this long are without one.
 */
#define SIGNING_INTERVAL (10 * SECOND)

/* The fields that follow the hash, if it is time for them. */
static char *sign(struct audit_log *log, const char *event, const struct digest *hash)
{
    log->signed_at = log->signed_at ?: clock_now();
    if (!log->signs ||
        (strcmp(event, "end") != 0 && clock_now() - log->signed_at < SIGNING_INTERVAL))
        return heap_string("");
    AUTO_FREE char *message = heap_format(SIGNED_RECORD_PREFIX "%s", hash->hex);
    struct signature signature = signature_make(log->seed, message, strlen(message));
    char hex[2 * SIGNATURE_SIZE + 1];
    text_hex(hex, signature.bytes, sizeof signature.bytes);
    log->signed_at = clock_now();
    return heap_format(",\"key\":\"%s\",\"signature\":\"%s\"", key_text(&signature.key).hex, hex);
}

static bool append(struct audit_log *log, const char *event, json_t *fields)
{
    const struct chain_end *end = log->shared_file >= 0 ? catch_up(log) : NULL;
    if (log->shared_file >= 0 && !end)
        return false;
    json_auto_t *record =
        json_pack("{si sI so ss ss}", "format", AUDIT_FORMAT, "seq", (json_int_t)log->count, "time",
                  json_time(clock_read(CLOCK_REALTIME)), "run", log->run_id, "event", event);
    if (log->member)
        json_object_set_new(record, "sandbox", json_string(log->member));
    json_object_update_missing(record, fields);
    json_object_set_new(record, "prev", json_string(log->head.hex));

    AUTO_FREE char *hashed = json_line(record);
    hashed[strlen(hashed) - 1] = '\0';
    struct digest hash = digest_of(hashed, strlen(hashed));
    AUTO_FREE char *signature = sign(log, event, &hash);
    AUTO_FREE char *line = heap_format("%s,\"hash\":\"%s\"%s}\n", hashed, hash.hex, signature);
    if (end) {
        log->shared->ends[end == log->shared->ends] =
            (struct chain_end){end->size + (off_t)strlen(line), log->count + 1, hash};
        log->shared->writing_after = end != log->shared->ends;
    }
    if (!write_whole(log, line))
        return false;
    if (end)
        log->shared->writing_after = -1;
    log->head = hash;
    log->count++;
    return true;
}

bool audit_log_write(struct audit_log *log, const char *event, json_t *fields, struct error *error)
{
    json_auto_t *owned = fields;
    INVARIANT(owned);
    if (!audit_log_check(log, error))
        return false;
    bool written = (set_lock(log, F_WRLCK) && append(log, event, owned)) || break_log(log, error);
    set_lock(log, F_UNLCK);
    return written;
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
