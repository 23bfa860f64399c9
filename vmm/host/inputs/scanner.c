#include "host/inputs/scanner.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/jail/spawn.h"

enum { BATCH_SIZE = 256 << 10 };

bool scanner_start(struct scanner *scanner, const struct string_list *secrets,
                   struct waivers waivers, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    int ends[] = {-1, -1};
    scanner->hits = memory_file_of(&bytes);
    buffer_put_strings(&bytes, secrets ?: &(struct string_list){0});
    AUTO_CLOSE int values = memory_file_of(&bytes);
    if (scanner->hits < 0 || values < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare the search for credentials");
    AUTO_CLOSE int reader = ends[0];
    scanner->files = ends[1];
    fcntl(reader, F_SETPIPE_SZ, 2 * BATCH_SIZE);
    const int fds[] = {reader, values, scanner->hits};
    return helper_start(&scanner->helper,
                        &(struct helper_spec){"cordon-scan", waivers, .fds = fds, COUNT_OF(fds)},
                        error);
}

void scanner_add(struct scanner *scanner, const char *path, uint64_t size)
{
    struct scan_entry entry = {size, (uint32_t)strlen(path), false};
    buffer_add(&scanner->unsent, &entry, sizeof entry);
    buffer_add_text(&scanner->unsent, path);
}

/* A helper that takes no more has left, and its verdict or its death says why. */
static bool flush(struct scanner *scanner, struct error *error)
{
    bool is_sent =
        write_all(scanner->files, buffer_bytes(&scanner->unsent), scanner->unsent.length);
    buffer_consume(&scanner->unsent, scanner->unsent.length);
    if (!is_sent)
        descriptor_close(&scanner->files);
    return is_sent || (helper_hear_verdict(&scanner->helper, error) &&
                       fail(error, "cordon-scan left too soon"));
}

bool scanner_send(struct scanner *scanner, struct error *error)
{
    return scanner->unsent.length < BATCH_SIZE || flush(scanner, error);
}

bool scanner_finish(struct scanner *scanner, struct error *error)
{
    buffer_add(&scanner->unsent, &(struct scan_entry){.is_end = true}, sizeof(struct scan_entry));
    return flush(scanner, error) && helper_await(&scanner->helper, 0, error) &&
           helper_hear_verdict(&scanner->helper, error) &&
           (lseek(scanner->hits, 0, SEEK_SET) == 0 ||
            fail_errno(error, "cannot read what was found"));
}

bool scanner_next_hit(struct scanner *scanner, struct scan_hit *hit)
{
    bool is_there = read_exact(scanner->hits, hit, sizeof *hit);
    hit->what[sizeof hit->what - 1] = '\0';
    return is_there;
}

void scanner_end(struct scanner *scanner)
{
    helper_end(&scanner->helper);
    descriptor_close(&scanner->files);
    descriptor_close(&scanner->hits);
    buffer_free(&scanner->unsent);
}
