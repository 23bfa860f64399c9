#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/inputs/input_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/ignore.h"
#include "support.h"

TestSuite(input, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define AUTO_PACKED __attribute__((cleanup(packed_input_free)))

static int pack(const char *folder, const char *patterns, struct packed_input *packed)
{
    struct error error;
    AUTO_STRINGS struct string_list exclude = {0};
    AUTO_FREE char *from = path_resolve(folder);
    AUTO_FREE char *state = path_join(from, "state");
    ignore_parse(&exclude, patterns);
    int file = memory_file("", 0);
    struct erofs_writer disk = erofs_begin(file);
    cr_assert(input_disk_add(&disk, 0,
                             &(struct input_source){.from = from,
                                                    .name = "name",
                                                    .exclude = &exclude,
                                                    .allow = &(struct string_list){0},
                                                    .reserved = &(struct string_list){&state, 1}},
                             packed, &error),
              "%s", error.message);
    cr_assert(erofs_finish(&disk));
    erofs_free(&disk);
    return file;
}

Test(input, each_file_has_whole_blocks_that_hold_nothing_else)
{
    static char content[3 * EROFS_BLOCK + 2];
    static const size_t sizes[] = {
        1, 100, EROFS_BLOCK - 1, EROFS_BLOCK, EROFS_BLOCK + 1, sizeof content - 1, 100};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO_FREE char *path = heap_format("task/folder/%zu", i);
        memset(content, 'x', sizes[i]);
        content[sizes[i]] = '\0';
        put_file(path, content);
    }
    cr_assert(link("task/folder/1", "task/hard-link") == 0);
    AUTO_PACKED struct packed_input packed = {0};
    AUTO_CLOSE int disk = pack("task", "", &packed);

    cr_assert(packed.map.count == COUNT_OF(sizes) + 1);
    uint64_t free_from = EROFS_BLOCK;
    for (const struct extent *extent = packed.map.extents;
         extent < packed.map.extents + packed.map.count; extent++) {
        char blocks[4 * EROFS_BLOCK];
        size_t size = howmany(extent->size, EROFS_BLOCK) * EROFS_BLOCK;
        cr_assert(extent->offset % EROFS_BLOCK == 0 && extent->offset >= free_from);
        cr_assert(read_exact_at(disk, blocks, size, extent->offset));
        for (size_t i = 0; i < size; i++)
            if (blocks[i] != (i < extent->size ? 'x' : 0))
                cr_assert_fail("%s shares byte %zu of its blocks", extent->path, i);
        free_from = extent->offset + size;
    }
}

Test(input, nothing_reaches_the_disk_through_a_link_an_exclude_or_cordons_state)
{
    put_file("outside/key", "SECRET");
    put_file("task/.env", "SECRET");
    put_file("task/deep/build/object", "SECRET");
    put_file("task/state/audit/log", "SECRET");
    put_file("task/kept", "kept");
    cr_assert(symlink("../outside/key", "task/to-file") == 0 &&
              symlink("../outside", "task/to-folder") == 0 && mkfifo("task/pipe", 0600) == 0);
    AUTO_PACKED struct packed_input packed = {0};
    AUTO_CLOSE int disk = pack("task", ".env\nbuild/", &packed);
    AUTO_BUFFER struct buffer bytes = {0};
    cr_assert(read_to_end(disk, 1 << 20, &bytes));
    cr_assert(!memmem(bytes.storage, bytes.length, "SECRET", 6) &&
              memmem(bytes.storage, bytes.length, "../outside/key", 14));
    cr_assert(packed.map.count == 3 && packed.excluded == 3 && packed.skipped == 1);
    cr_assert(S_ISLNK(extent_map_find(&packed.map, "to-folder")->mode));
}

Test(input, patterns_match_as_in_gitignore)
{
    static const struct {
        const char *patterns, *path;
        bool is_folder, excluded;
    } cases[] = {
        {".env", "a/b/.env", false, true},
        {".env", "a/.envrc", false, false},
        {"/.env", "a/.env", false, false},
        {"/.env", ".env", false, true},
        {"*.pem", "a/.hidden.pem", false, true},
        {"build/", "a/build", true, true},
        {"build/", "a/build", false, false},
        {"a/*.c", "a/x.c", false, true},
        {"a/*.c", "a/b/x.c", false, false},
        {"a/*.c", "b/a/x.c", false, false},
        {"**/a/b", "x/a/y/a/b", false, true},
        {"a/**/b", "a/b", false, true},
        {"a/**/b", "a/x/y/b", false, true},
        {"a/**", "a/x/y", false, true},
        {"a/**", "a", true, false},
        {"*.pem\n!public.pem", "public.pem", false, false},
        {"!public.pem\n*.pem", "public.pem", false, true},
        {"key[0-9].?", "key1.a", false, true},
        {"\\#a\n#b", "#a", false, true},
        {"\\#a\n#b", "#b", false, false},
        {"a  \r\n", "a", false, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_STRINGS struct string_list patterns = {0};
        ignore_parse(&patterns, cases[i].patterns);
        cr_assert((ignore_match(&patterns, cases[i].path, cases[i].is_folder) == IGNORE_EXCLUDED) ==
                      cases[i].excluded,
                  "%s on %s", cases[i].patterns, cases[i].path);
    }
}
