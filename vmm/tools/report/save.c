#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "tools/report/reader.h"
#include "tools/report/report.h"

static bool is_a_log(const char *path, const struct stat *file, const struct string_list *logs)
{
    struct stat log;
    for (size_t i = 0; i < logs->count; i++)
        if (stat(logs->items[i], &log) == 0 && log.st_dev == file->st_dev &&
            log.st_ino == file->st_ino)
            return true;
    AUDIT_READER(reader);
    struct error ignored;
    return audit_reader_open(&reader, path, &ignored) && audit_reader_next(&reader) &&
           reader.line.record;
}

bool report_check_destination(const char *path, const struct string_list *logs, struct error *error)
{
    struct stat status;
    if (!path)
        return true;
    if (stat(path, &status) < 0) {
        AUTO_FREE char *folder = path_parent(path);
        return access(folder, W_OK) == 0 || fail_errno(error, "cannot write %s", path);
    }
    if (S_ISDIR(status.st_mode))
        return fail(error, "%s is a folder; give -o a file's name", path);
    return !S_ISREG(status.st_mode) || !is_a_log(path, &status, logs) ||
           fail(error, "%s is an audit log; give -o another file for the report", path);
}

static bool write_to(FILE *to, const json_t *report, bool json)
{
    if (json) {
        json_dumpf(report, to, JSON_COMPACT | JSON_ENSURE_ASCII);
        fputc('\n', to);
    } else {
        report_write_page(report, to);
    }
    return fflush(to) == 0 && !ferror(to);
}

/* Takes ownership of `fd`, which may be -1. */
static bool write_and_close(int fd, const json_t *report, bool json)
{
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && write_to(file, report, json);
    return file && fclose(file) == 0 && written;
}

bool report_save(const json_t *report, bool json, const char *path, struct error *error)
{
    struct stat status;
    if (!path)
        return write_to(stdout, report, json) || fail_errno(error, "cannot write to stdout");
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_and_close(open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC), report, json) ||
               fail_errno(error, "cannot write %s", path);
    AUTO_FREE char *target = path_resolve(path);
    if (!target)
        return fail_errno(error, "cannot write %s", path);
    AUTO_FREE char *folder = path_parent(target);
    AUTO_FREE char *draft = path_join(folder, ".cordon-report-XXXXXX");
    if (write_and_close(mkostemp(draft, O_CLOEXEC), report, json) && rename(draft, target) == 0)
        return true;
    error_set_errno(error, "cannot write %s", path);
    unlink(draft);
    return false;
}
