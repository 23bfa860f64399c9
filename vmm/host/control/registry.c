#include "host/control/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/digest.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { NAME_LENGTH_MAX = 128, ENTRY_FILE_MAX = 16 * 1024 * 1024, RESERVE_SIZE = 64 * 1024 };

int registry_open(struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    if (!state)
        return -1;
    /* Sandboxes there end with the emulated host, and their sockets must be on its own disk. */
    AUTO_FREE char *path = in_emulated_host()
                               ? heap_format(EMULATED_HOST_FOLDER "/sandboxes-%u-%.16s", geteuid(),
                                             digest_of(state, strlen(state)).hex)
                               : path_join(state, "sandboxes");
    return private_folder_open(path, error);
}

bool registry_check_name(const char *name, struct error *error)
{
    return (strspn(name, LETTERS_AND_DIGITS) > 0 && !name[strspn(name, LETTERS_AND_DIGITS "_-.")] &&
            strlen(name) <= NAME_LENGTH_MAX) ||
           fail(error,
                "%s cannot be a sandbox's name; use at most %d letters, digits, dots, dashes and "
                "underscores, with a letter or digit first",
                *name ? name : "nothing", NAME_LENGTH_MAX);
}

char *registry_invent_name(const char *stem)
{
    uint8_t random[4];
    char hex[2 * sizeof random + 1];
    INVARIANT(getrandom(random, sizeof random, 0) == sizeof random);
    text_hex(hex, random, sizeof random);
    return heap_format("%.*s-%s", (int)(NAME_LENGTH_MAX - sizeof hex), stem, hex);
}

static int open_entry(int registry, const char *name)
{
    return openat(registry, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The caller holds the registry's lock, so that this look cannot make another's claim fail. */
static bool has_supervisor(int entry)
{
    AUTO_CLOSE int lock = folder_lock(entry, LOCK_SH | LOCK_NB);
    return lock < 0;
}

static bool remove_if_over(int registry, const char *name)
{
    AUTO_CLOSE int entry = open_entry(registry, name);
    return entry >= 0 && !has_supervisor(entry) && remove_tree(registry, name);
}

bool entry_remove_if_over(int registry, const char *name)
{
    AUTO_CLOSE int lock = folder_lock(registry, LOCK_EX);
    return lock >= 0 && remove_if_over(registry, name);
}

static void reserve_room(int entry)
{
    AUTO_CLOSE int file = openat(entry, ENTRY_RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    fallocate(file, 0, 0, RESERVE_SIZE);
}

int entry_claim(int registry, const char *name, struct error *error)
{
    AUTO_CLOSE int lock = folder_lock(registry, LOCK_EX);
    if (lock >= 0)
        remove_if_over(registry, name);
    bool made = lock >= 0 && mkdirat(registry, name, 0700) == 0;
    AUTO_CLOSE int entry = made ? open_entry(registry, name) : -1;
    if (entry >= 0 && flock(entry, LOCK_EX | LOCK_NB) == 0) {
        reserve_room(entry);
        return descriptor_take(&entry);
    }
    if (errno == EEXIST)
        error_set(error, "a sandbox named %s is running; choose another name, or `cordon stop %s`",
                  name, name);
    else
        error_set_errno(error, "cannot make a folder for the sandbox in the state folder");
    if (made)
        remove_tree(registry, name);
    return -1;
}

json_t *entry_read(int registry, const char *name)
{
    AUTO_CLOSE int lock = folder_lock(registry, LOCK_SH);
    AUTO_CLOSE int entry = lock < 0 ? -1 : open_entry(registry, name);
    if (entry < 0) {
        errno = errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG ? ENOENT : errno;
        return NULL;
    }
    /* In this order: a supervisor publishes its result before it lets go. */
    bool alive = has_supervisor(entry);
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(entry, ENTRY_FILE, ENTRY_FILE_MAX, &text) && errno != ENOENT && errno != EFBIG)
        return NULL;
    json_auto_t *published = json_loads(buffer_text(&text), 0, NULL);
    json_t *fields = json_pack("{si so ss}", "format", ENTRY_FORMAT, "name", json_text(name),
                               "state", "starting");
    json_object_update(fields, published);
    if (!alive) {
        bool has_result = json_is_object(json_object_get(fields, "result"));
        json_object_update_new(fields,
                               json_pack("{ss sn}", "state", has_result ? "ended" : "gone", "pid"));
    }
    return fields;
}

bool entry_is_over(const json_t *entry)
{
    const char *state = record_text(entry, "state");
    return strcmp(state, "ended") == 0 || strcmp(state, "gone") == 0;
}
