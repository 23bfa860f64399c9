#include "host/inputs/packed_cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host/inputs/fingerprint.h"
#include "host/inputs/keys_helper.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

/* An entry is two files, named by what the policy says of the inputs, and then their fingerprint.
 * It is of one boot of the host, so nothing need be synced. */
enum {
    WORTH_ENTRIES = 500,
    WORTH_BYTES = 8 << 20,
    ENTRIES_KEPT = 32,
    SECONDS_KEPT = 24 * 3600,
    SLOT_LENGTH = 32
};

static int open_cache(struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error),
                   *path = cache ? path_join(cache, "inputs") : NULL;
    return path ? private_folder_open(path, error) : -1;
}

static struct digest slot_of(const struct packing *packing)
{
    AUTO_BUFFER struct buffer said = {0};
    AUTO_FREE char *scanner = place_of_builtin("cordon-scan");
    struct hasher hasher = keys_cache_name_start();
    const char *programs[] = {scanner, "/proc/self/exe"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct stat status = {0};
        stat(programs[i], &status);
        buffer_add(&said, &status.st_mtim, sizeof status.st_mtim);
    }
    buffer_put_u64(&said, packing->variant->length);
    buffer_add(&said, buffer_bytes(packing->variant), packing->variant->length);
    for (const struct input_source *source = packing->sources;
         source < packing->sources + packing->count; source++) {
        buffer_put_string(&said, source->from);
        buffer_put_string(&said, source->name);
        buffer_put_strings(&said, source->exclude);
        buffer_put_strings(&said, source->allow);
        buffer_put_strings(&said, source->secrets);
        buffer_put_u32(&said, source->history);
    }
    hasher_add(&hasher, buffer_bytes(&said), said.length);
    return hasher_finish(&hasher);
}

static char *name_entry(const struct packing *packing, bool must_be_settled)
{
    struct fingerprint fingerprint = {.hasher = hasher_start(), .must_be_settled = must_be_settled};
    AUTO_BUFFER struct buffer boot = {0};
    bool is_known = read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    hasher_add(&fingerprint.hasher, buffer_bytes(&boot), boot.length);
    for (size_t i = 0; is_known && i < packing->count; i++)
        is_known = fingerprint_add(&fingerprint, &packing->sources[i]);
    struct digest digest = hasher_finish(&fingerprint.hasher);
    return is_known && (fingerprint.entries >= WORTH_ENTRIES || fingerprint.bytes >= WORTH_BYTES)
               ? heap_format("%.*s-%s", SLOT_LENGTH, slot_of(packing).hex, digest.hex)
               : NULL;
}

static void encode(const struct packed_input *packed, struct buffer *bytes)
{
    AUTO_BUFFER struct buffer map = {0};
    extent_map_encode(&packed->map, &map);
    buffer_put_u64(bytes, map.length);
    buffer_add(bytes, buffer_bytes(&map), map.length);
    buffer_put_string(bytes, packed->digest.hex);
    buffer_put_u64(bytes, packed->bytes);
    buffer_put_u64(bytes, packed->excluded);
    buffer_put_u64(bytes, packed->skipped);
    buffer_put_strings(bytes, &packed->skipped_paths);
    buffer_put_strings(bytes, &packed->withheld);
    buffer_put_strings(bytes, &packed->idle_patterns);
}

static void decode(struct cursor *bytes, struct packed_input *packed)
{
    struct cursor map = cursor_part(bytes, cursor_u64(bytes));
    bool is_sound = extent_map_decode(&map, &packed->map) &&
                    digest_parse(cursor_string(bytes), &packed->digest);
    packed->bytes = cursor_u64(bytes);
    packed->excluded = cursor_u64(bytes);
    packed->skipped = cursor_u64(bytes);
    cursor_strings(bytes, &packed->skipped_paths);
    cursor_strings(bytes, &packed->withheld);
    cursor_strings(bytes, &packed->idle_patterns);
    packed->keys.searched = true;
    bytes->failed |= !is_sound;
}

static int recall(const char *entry, struct packed_input *packed, size_t count)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_FREE char *disk_name = heap_format("%s.erofs", entry);
    AUTO_CLOSE int cache = open_cache(&(struct error){0}),
                   disk = openat(cache, disk_name, O_RDONLY | O_CLOEXEC);
    if (disk < 0 || !read_file(cache, entry, INT32_MAX, &bytes))
        return -1;
    struct cursor rest = cursor_over(buffer_bytes(&bytes), bytes.length);
    for (size_t i = 0; i < count; i++)
        decode(&rest, &packed[i]);
    if (cursor_u64(&rest) == (uint64_t)lseek(disk, 0, SEEK_END) && cursor_finished(&rest) &&
        utimensat(cache, entry, NULL, 0) == 0)
        return descriptor_take(&disk);
    for (size_t i = 0; i < count; i++) {
        packed_input_free(&packed[i]);
        packed[i] = (struct packed_input){0};
    }
    return -1;
}

int packed_cache_find(const struct packing *packing, struct packed_input *packed, char **entry)
{
    AUTO_FREE char *name = name_entry(packing, false);
    int disk = name ? recall(name, packed, packing->parts) : -1;
    *entry = name && disk < 0 ? name_entry(packing, true) : NULL;
    return disk;
}

/* A disk goes by the time of its other file, which is when it was last used. */
static void make_room(int cache, const char *entry)
{
    AUTO_STRINGS struct string_list names = {0};
    list_folder(cache, &names);
    AUTO_FREE time_t *used = heap_zeroed((names.count + 1) * sizeof *used);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *stem =
            heap_format("%.*s", (int)strcspn(names.items[i], "."), names.items[i]);
        struct stat status;
        used[i] = fstatat(cache, stem, &status, 0) == 0 ? status.st_mtime : 0;
    }
    for (size_t i = 0; i < names.count; i++) {
        size_t newer = 0;
        for (size_t j = 0; j < names.count; j++)
            newer += used[j] > used[i];
        if (newer / 2 + 1 >= ENTRIES_KEPT || used[i] + SECONDS_KEPT < time(NULL) ||
            strncmp(names.items[i], entry, SLOT_LENGTH) == 0)
            unlinkat(cache, names.items[i], 0);
    }
}

void packed_cache_keep(const char *entry, int disk, const struct packed_input *packed, size_t count)
{
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t i = 0; i < count; i++) {
        /* No copy of a credential is left behind. */
        if (packed[i].keys.allowed > 0)
            return;
        encode(&packed[i], &bytes);
    }
    buffer_put_u64(&bytes, (uint64_t)lseek(disk, 0, SEEK_END));
    AUTO_FREE char *disk_name = heap_format("%s.erofs", entry);
    AUTO_CLOSE int cache = open_cache(&(struct error){0}),
                   file = openat(cache, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400);
    make_room(cache, entry);
    if (write_all(file, buffer_bytes(&bytes), bytes.length) &&
        link_unnamed_file(file, cache, entry))
        link_unnamed_file(disk, cache, disk_name);
}

bool packed_cache_remove_all(struct error *error)
{
    AUTO_CLOSE int cache = open_cache(error);
    return cache >= 0 &&
           (empty_folder(cache) || fail_errno(error, "cannot remove the packed inputs"));
}
