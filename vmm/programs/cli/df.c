#include <ftw.h>
#include <sys/stat.h>

#include "host/images/import.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"

static const struct flag flags[] = {JSON_FLAG, {0}};

/* A file with several names counts for the first kind that has it. */
static const struct {
    const char *name;
    char *(*place)(struct error *);
    const char *folder, *freed_by;
} kinds[] = {
    {"build steps", place_of_state, "images/steps", "cordon prune --builds"},
    {"images", place_of_state, "images", "cordon image rm"},
    {"checkpoints", place_of_checkpoints, ".", "cordon prune --checkpoints"},
    {"frozen machines", place_of_state, "frozen", "removing their files"},
    {"audit logs", place_of_state, "audit", "removing their files"},
    {"caches", place_of_cache, ".", "cordon prune --templates"},
};

static json_t *counted;
static uint64_t bytes;

static int count(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    AUTO_FREE char *identity =
        heap_format("%lx %lx", (unsigned long)status->st_dev, (unsigned long)status->st_ino);
    if (kind == FTW_F && !json_object_get(counted, identity)) {
        json_object_set_new(counted, identity, json_true());
        bytes += (uint64_t)status->st_blocks * S_BLKSIZE;
    }
    return 0;
}

static bool df_main(struct invocation *invocation, struct error *error)
{
    enum { OPEN_FOLDERS = 16 };
    json_auto_t *rows = json_array();
    counted = json_object();
    if (!options.json)
        printf("%-16s %9s  %s\n", "WHAT", "SIZE", "FREED BY");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *place = kinds[i].place(error),
                       *joined = place ? path_join(place, kinds[i].folder) : NULL;
        if (!place)
            return false;
        AUTO_FREE char *path = path_clean(joined);
        bytes = 0;
        nftw(path, count, OPEN_FOLDERS, FTW_PHYS);
        json_array_append_new(rows, json_pack("{ss so sI}", "kind", kinds[i].name, "path",
                                              json_text(path), "bytes", (json_int_t)bytes));
        if (!options.json)
            printf("%-16s %9s  %s\n", kinds[i].name, rounded_size(bytes).text, kinds[i].freed_by);
    }
    return options.json ? print_json(json_incref(rows), error) : print_flush(error);
}

const struct command_spec df_command = {
    .name = "df",
    .usage = "[--json]",
    .summary = "Say what takes space in Cordon's folders",
    .flags = flags,
    .no_operands = "`cordon df` takes no arguments",
    .is_forwarded = true,
    .run = df_main,
};
