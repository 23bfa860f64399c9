/* What a supervisor does with the entry that was claimed for it. */
#include "host/control/registry.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"

void entry_release(int registry, const char *name, int *entry)
{
    AUTO_CLOSE int lock = folder_lock(registry, LOCK_EX);
    if (lock >= 0) /* that keeps others out now, and the removal may need the descriptor */
        descriptor_close(entry);
    remove_tree(registry, name);
}

bool entry_publish(int entry, json_t *fields, struct error *error)
{
    json_auto_t *whole = json_pack("{si}", "format", ENTRY_FORMAT);
    json_object_update_new(whole, fields);
    AUTO_FREE char *line = json_line(whole);
    const char *draft =
        json_is_object(json_object_get(whole, "result")) ? ENTRY_RESERVE : ENTRY_DRAFT;
    AUTO_CLOSE int file = openat(entry, draft, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (file >= 0 && write_all(file, line, strlen(line)) &&
            ftruncate(file, (off_t)strlen(line)) == 0 &&
            renameat(entry, draft, entry, ENTRY_FILE) == 0) ||
           fail_errno(error, "cannot write the sandbox's entry in the state folder");
}
