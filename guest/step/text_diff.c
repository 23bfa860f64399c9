#include "step/text_diff.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

enum { TEXT_SIZE_MAX = 16 << 20, FIRST_FILE = 3 };

static bool is_text(int file)
{
    AUTO_BUFFER struct buffer content = {0};
    return file < 0 || (read_to_end(file, TEXT_SIZE_MAX, &content) &&
                        !memchr(buffer_bytes(&content), 0, content.length));
}

static char *label_of(char side, const char *path, int file)
{
    AUTO_FREE char *escaped = text_escape(path, strlen(path), ESCAPE_CONTROLS);
    return file < 0 ? heap_string("/dev/null")
                    : heap_format("%c%s%s", side, escaped, strchr(path, ' ') ? "\t" : "");
}

static char *name_of(int file)
{
    return file < 0 ? heap_string("/dev/null") : heap_format("/proc/%d/fd/%d", getpid(), file);
}

bool text_diff_print(const char *path, int before, int now, struct error *error)
{
    AUTO_FREE char *old_label = label_of('a', path, before), *new_label = label_of('b', path, now);
    AUTO_FREE char *old_name = name_of(before), *new_name = name_of(now);
    if (!is_text(before) || !is_text(now))
        return dprintf(STDOUT_FILENO, "Binary files %s and %s differ\n", old_label, new_label) >
                   0 ||
               fail_errno(error, "cannot print the patch");
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/diff", "diff", "-u", "-L", old_label, "-L", new_label, old_name, new_name,
              NULL);
        _exit(STATUS_FAILED);
    }
    return (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
            WEXITSTATUS(status) <= 1) ||
           fail(error, "cannot compare the versions of %s", path);
}
