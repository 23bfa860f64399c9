#include "lib/base/places.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/path.h"

bool in_emulated_host(void)
{
    static int known = -1;
    if (known < 0)
        known = access(EMULATED_HOST_FOLDER, F_OK) == 0;
    return known;
}

char *place_of_builtin(const char *name)
{
    AUTO_FREE char *program = read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_parent(program ? program : "/proc/self/exe");
    return path_join(folder, name);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static char *place(const char *in_home, const char *xdg_name, const char *xdg_default,
                   struct error *error)
{
    const char *xdg = variable(xdg_name);
    AUTO_FREE char *path = NULL;
    if (variable("CORDON_HOME"))
        path = path_join(variable("CORDON_HOME"), in_home);
    else if (xdg && xdg[0] == '/')
        path = path_join(xdg, "cordon");
    else if (variable("HOME"))
        path = heap_format("%s/%s/cordon", variable("HOME"), xdg_default);
    else {
        error_set(error, "HOME is not set; set CORDON_HOME to a folder for Cordon's state");
        return NULL;
    }
    char *resolved = path_resolve(path);
    if (!resolved) {
        error_set_errno(error, "cannot use %s", path);
        error_append(error, "; set CORDON_HOME to a folder that you can write to");
    }
    return resolved;
}

char *place_of_state(struct error *error)
{
    return place(".", "XDG_STATE_HOME", ".local/state", error);
}

char *place_of_cache(struct error *error)
{
    if (in_emulated_host())
        return heap_format(EMULATED_HOST_FOLDER "/cache-%u", geteuid());
    return place("cache", "XDG_CACHE_HOME", ".cache", error);
}

char *place_of_checkpoints(struct error *error)
{
    AUTO_FREE char *above = in_emulated_host() ? place_of_cache(error) : place_of_state(error);
    return above ? path_join(above, "checkpoints") : NULL;
}
