#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "host/control/client.h"
#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"

enum { LOG_SIZE_MAX = 4 * 1024 * 1024, LINE_LENGTH_MAX = 65536, LOOK_MILLISECONDS = 200 };

static struct {
    bool follow, json;
} values;

static const struct flag flags[] = {
    {'f', "follow", NULL, "Go on until the sandbox ends", FLAG_SWITCH, &values.follow},
    {0, "json", NULL, "Print each line as a JSON object", FLAG_SWITCH, &values.json},
    {0},
};

struct reader {
    int entry;
    int file;
    struct buffer text; /* not yet printed */
    bool json;
};

static bool print_one(const struct reader *reader, const char *line, size_t length,
                      struct error *error)
{
    length -= length > 0 && line[length - 1] == '\r';
    if (reader->json)
        return print_json(json_pack("{so}", "text", json_bytes(line, length)), error);
    AUTO_FREE char *escaped = text_escape(line, length, ESCAPE_CONTROLS);
    return print_line(escaped, error);
}

/* A line that has not ended waits for its rest, unless this is the last look. */
static bool print_lines(struct reader *reader, bool last, struct error *error)
{
    struct buffer *text = &reader->text;
    while (text->length > 0) {
        const char *line = (const char *)buffer_bytes(text);
        const char *end = memchr(line, '\n', text->length);
        size_t length = end ? (size_t)(end - line) : text->length;
        if (!end && !last && length < LINE_LENGTH_MAX)
            break;
        if (!print_one(reader, line, length, error))
            return false;
        buffer_consume(text, length + (end != NULL));
    }
    return true;
}

/* Reads what is new, going on to the next file if the supervisor has begun one. */
static void read_more(struct reader *reader)
{
    AUTO_CLOSE int latest = openat(reader->entry, ENTRY_LOG, O_RDONLY | O_CLOEXEC);
    struct stat ours, theirs;
    read_to_end(reader->file, LOG_SIZE_MAX, &reader->text);
    if (fstat(latest, &theirs) < 0 ||
        (fstat(reader->file, &ours) == 0 && ours.st_ino == theirs.st_ino))
        return;
    descriptor_close(&reader->file);
    reader->file = descriptor_take(&latest);
    read_to_end(reader->file, LOG_SIZE_MAX, &reader->text);
}

static bool show(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->operands.items[0];
    AUTO_CLOSE int registry = registry_check_name(name, error) ? registry_open(error) : -1;
    AUTO_CLOSE int entry =
        registry < 0 ? -1 : openat(registry, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    /* One that has ended cannot answer, and still has its log. */
    json_auto_t *answer = registry < 0 ? NULL : control_ask(&connection, name, "logs", NULL, error);
    if (entry < 0)
        return false;

    struct reader reader = {
        entry, openat(entry, ENTRY_OLDER_LOG, O_RDONLY | O_CLOEXEC), {0}, values.json};
    bool printed = true;
    for (bool last = !answer || !values.follow; printed;) {
        read_more(&reader);
        printed = print_lines(&reader, last, error);
        if (last)
            break;
        last =
            poll(&(struct pollfd){.fd = connection.fd, .events = POLLIN}, 1, LOOK_MILLISECONDS) > 0;
    }
    descriptor_close(&reader.file);
    buffer_free(&reader.text);
    return printed;
}

const struct command_spec logs_command = {
    .name = "logs",
    .usage = "[-f] [--json] NAME",
    .summary = "Show what a sandbox's kernel and its detached commands have printed",
    .flags = flags,
    .operands = {1, 1},
    .is_forwarded = true,
    .run = show,
};
