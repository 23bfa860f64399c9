#include "init/modprobe.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/modules.h"

enum { INDEX_SIZE_MAX = 64 << 20, DEPTH_MAX = 8 };

char *modprobe_folder(void)
{
    struct utsname system = {0};
    uname(&system);
    return path_join("/lib/modules", system.release);
}

bool modprobe_insert(int folder, const char *path)
{
    AUTO_CLOSE int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && (syscall(SYS_finit_module, file, "", 0) == 0 || errno == EEXIST);
}

static char *name_of(const char *path)
{
    const char *file = path_name(path);
    return module_normalise(heap_format("%.*s", (int)strcspn(file, "."), file));
}

static char *read_index(int folder, const char *name, struct buffer *text)
{
    return read_file(folder, name, INDEX_SIZE_MAX, text) ? buffer_text(text) : NULL;
}

static bool load_any(int folder, const char *name, int depth);

/* The lines are `softdep MODULE pre: NAME... post: NAME...`. */
static void load_wanted_by(int folder, const char *name, int depth)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *start = heap_format("softdep %s pre: ", name);
    for (char *rest = read_index(folder, "modules.softdep", &text), *line;
         (line = strsep(&rest, "\n"));) {
        char *words = strncmp(line, start, strlen(start)) == 0 ? line + strlen(start) : NULL;
        for (char *word; (word = strsep(&words, " ")) && strcmp(word, "post:") != 0;)
            load_any(folder, module_normalise(word), depth + 1);
    }
}

/* The paths are parted by spaces, and the last is loaded first. */
static bool load_paths(int folder, char *paths, int depth)
{
    const char *path = strsep(&paths, " ");
    if (paths)
        load_paths(folder, paths, depth);
    AUTO_FREE char *name = name_of(path);
    AUTO_FREE char *state = heap_format("/sys/module/%s/initstate", name);
    if (access(state, F_OK) < 0)
        load_wanted_by(folder, name, depth);
    return modprobe_insert(folder, path);
}

/* The lines are `PATH: PATH...`. */
static bool load_named(int folder, const char *name, int depth)
{
    AUTO_BUFFER struct buffer text = {0};
    for (char *rest = read_index(folder, "modules.dep", &text), *line;
         (line = strsep(&rest, "\n"));) {
        const char *path = strsep(&line, ":");
        AUTO_FREE char *found = name_of(path);
        if (line && strcmp(found, name) == 0) {
            AUTO_FREE char *paths = heap_format("%s%s", path, line);
            return load_paths(folder, paths, depth);
        }
    }
    return false;
}

/* The lines are `alias PATTERN MODULE`. */
static bool load_any(int folder, const char *name, int depth)
{
    if (depth > DEPTH_MAX)
        return false;
    if (load_named(folder, name, depth))
        return true;
    bool loaded = false;
    AUTO_BUFFER struct buffer text = {0};
    for (char *rest = read_index(folder, "modules.alias", &text), *line;
         (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        char *pattern = strsep(&line, " ");
        if (line && fnmatch(module_normalise(pattern), name, 0) == 0)
            loaded |= load_named(folder, line, depth);
    }
    return loaded;
}

int modprobe_main(int count, char **arguments)
{
    if (count != 4 || strcmp(arguments[2], "--") != 0)
        return 1;
    AUTO_FREE char *path = modprobe_folder();
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && load_any(folder, module_normalise(arguments[3]), 0) ? 0 : 1;
}
