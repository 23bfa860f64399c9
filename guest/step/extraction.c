#include "step/extraction.h"

#include <errno.h>
#include <string.h>

static bool cannot(const char *verb, struct archive *archive, struct error *error)
{
    int cause = archive_errno(archive);
    error_set(error, "cannot %s: %s", verb, archive_error_string(archive) ?: "it is cut short");
    if (cause > 0 && cause != EILSEQ)
        error_append(error, ": %s", strerror(cause));
    return cause == ENOSPC && fail_remedy(error, "raise `disk` under [machine]");
}

/* Of an entry's header, a warning is about a name's encoding or an attribute, and no data is lost.
 */
bool extraction_write(struct extraction *extraction, struct archive_entry *entry)
{
    struct archive *to = extraction->to;
    const void *bytes;
    size_t size;
    int read;
    if (archive_write_header(to, entry) < ARCHIVE_WARN)
        return cannot("write a file", to, extraction->error);
    for (la_int64_t at;
         (read = archive_read_data_block(extraction->from, &bytes, &size, &at)) == ARCHIVE_OK;)
        if (archive_write_data_block(to, bytes, size, at) < ARCHIVE_OK)
            return cannot("write a file", to, extraction->error);
    if (read != ARCHIVE_EOF)
        return cannot("read the archive", extraction->from, extraction->error);
    return archive_write_finish_entry(to) >= ARCHIVE_WARN ||
           cannot("write a file", to, extraction->error);
}

bool extract(struct archive *from, bool (*take)(struct extraction *, struct archive_entry *),
             void *context, struct error *error)
{
    struct extraction extraction = {from, archive_write_disk_new(), context, error};
    archive_write_disk_set_options(extraction.to, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                                      ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR);
    bool whole = true;
    struct archive_entry *entry;
    for (int read; whole && (read = archive_read_next_header(from, &entry)) != ARCHIVE_EOF;)
        whole = read == ARCHIVE_OK || read == ARCHIVE_WARN
                    ? take(&extraction, entry)
                    : cannot("read the archive", from, error);
    archive_write_free(extraction.to);
    archive_read_free(from);
    return whole;
}
