/* A guest's tree, written as files, as a copy that lands among others, or as a patch. */
#include <fcntl.h>
#include <ftw.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../fuzz.h"
#include "jailed/copyout/changes.h"
#include "jailed/copyout/diff.h"
#include "jailed/copyout/extract.h"
#include "jailed/copyout/git_form.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/arrival.h"
#include "lib/protocol/landing.h"
#include "lib/protocol/tree.h"

/* Deep enough that what climbs out of it is still in the fuzzer's own folder, and is seen. */
#define AROUND "a/b/c"
#define TARGET AROUND "/target"

enum { ENTRIES_MAX = 48, SIZE_LIMIT = 4096 };

static const struct {
    const char *path;
    uint32_t mode;
    const char *content;
} originals[] = {
    {".git/config", S_IFREG | 0644, "x\n"},
    {".gitattributes", S_IFREG | 0644,
     "file eol=crlf\n*.w working-tree-encoding=UTF-16\n* text=auto\n"},
    {".gitignore", S_IFREG | 0644, "*.o\n!kept.o\n/build/\n**/deep/**\n"},
    {"file", S_IFREG | 0644, "one\ntwo\nthree\n"},
    {"link", S_IFLNK | 0777, "file"},
    {"sub/.gitignore", S_IFREG | 0644, "[a-c]?\n"},
    {"sub/tool", S_IFREG | 0755, "no newline"},
};
static struct extent_map map;
static int input_disk;
static char *target;
static uint64_t bytes_found;

/* Entries with their lengths put right; or, after the last, whatever is left. */
static void draw_tree(struct cursor *input, int tree)
{
    enum { KIND = 0x0f, UNCHANGED = 0x10, IS_RAW = 0x40 };
    for (int i = 0; i < ENTRIES_MAX && input->left > 0 && !input->failed; i++) {
        uint8_t how = draw_u8(input);
        if (how & IS_RAW) {
            write_all(tree, input->bytes, input->left);
            return;
        }
        struct tree_entry entry = {.mode = (uint32_t)(how & KIND) << 12,
                                   .unchanged = how & UNCHANGED};
        entry.mode |= draw_u16(input) & ALLPERMS;
        struct cursor path = draw_line(input);
        cursor_copy(&path, entry.path, MIN(path.left, sizeof entry.path - 1));
        struct cursor content = S_ISLNK(entry.mode) ? draw_line(input) : draw_piece(input);
        entry.size = content.left;
        tree_write_entry(tree, &entry);
        write_all(tree, content.bytes, content.left);
    }
    tree_write_end(tree);
}

static int judge_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (!path_within(path, TARGET)) {
        PROPERTY(path_within(TARGET, path), "nothing is written outside the target");
    } else if (S_ISLNK(status->st_mode)) {
        MILESTONE("a link is made");
        AUTO_FREE char *end = realpath(path, NULL);
        AUTO_FREE char *text = read_link(AT_FDCWD, path);
        PROPERTY((!text || *text != '/') && (!end || path_within(end, target)),
                 "no link leads out");
    } else {
        PROPERTY(S_ISDIR(status->st_mode) || (S_ISREG(status->st_mode) && status->st_nlink == 1),
                 "only files, folders and links are made");
        PROPERTY(!(status->st_mode & (S_ISUID | S_ISGID | S_IWGRP | S_IWOTH)),
                 "nothing is setuid, or open to others");
        bytes_found += S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    }
    return 0;
}

static void judge_folder(void)
{
    bytes_found = 0;
    nftw("a", judge_entry, 16, FTW_PHYS);
    PROPERTY(bytes_found <= SIZE_LIMIT, "`size` holds");
    INVARIANT(remove_tree(AT_FDCWD, TARGET));
}

static void as_files(int tree)
{
    struct copyout_report report = {0};
    INVARIANT(mkdir(TARGET, 0700) == 0);
    AUTO_CLOSE int folder = open(TARGET, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PROPERTY(extract_tree(tree, folder, &(struct copyout_job){.size_limit = SIZE_LIMIT}, &report) ||
                 *report.error.message,
             "a failure says why");
    judge_folder();
}

static void as_copy(int tree)
{
    struct copyout_report report = {0};
    struct landing landing = {0};
    {
        STAGING(staging);
        INVARIANT(make_folders(TARGET "/sub", 0700) &&
                  arrival_open(TARGET, "", false, &staging, &landing, &report.error));
        write_file(TARGET "/file", cursor_over("", 0));
        if (extract_tree(tree, staging.folder,
                         &(struct copyout_job){.size_limit = SIZE_LIMIT, .is_item = true}, &report))
            landing_run(&landing, staging.beside, &report.error);
    }
    judge_folder();
}

static void judge_path(const char *path)
{
    AUTO_FREE char *parts = heap_format("/%s/", path);
    PROPERTY(!strstr(parts, "/../") && !strstr(parts, "//") && !strcasestr(parts, "/.git/"),
             "a patch names nothing outside its tree, or of Git's own");
}

/* Every line of a hunk begins with a mark, so content cannot pass for a file's header. */
static void judge_patch(struct buffer *patch, uint64_t files)
{
    uint64_t headers = 0;
    for (struct cursor rest = cursor_of(patch); rest.left > 0;) {
        struct cursor line = draw_line(&rest);
        AUTO_FREE char *text = heap_format("%.*s", (int)line.left, line.bytes);
        if (strncmp(text, "diff --git ", strlen("diff --git ")) != 0)
            continue;
        MILESTONE("a patch has a file");
        headers++;
        PROPERTY(is_harmless(line), "a name is quoted if need be");
        char *name = strchr(text, '/') + 1;
        name[strcspn(name, name[-3] == '"' ? "\"" : " ")] = '\0';
        judge_path(name);
    }
    PROPERTY(headers >= files && headers <= 2 * files, "a patch has the files that it reports");
}

static void as_patch(int tree)
{
    struct copyout_report report = {0};
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_CLOSE int file = memory_file_of(&patch);
    AUTO_CLOSE int spool = memory_file_of(&patch);
    AUTO_MOSAIC struct mosaic disk;
    INVARIANT(mosaic_open(&disk, input_disk));
    PROPERTY(changes_write(&(struct changes_job){tree, &disk, &map, file, SIZE_LIMIT, spool,
                                                 4 * SIZE_LIMIT, &(struct string_list){0}},
                           &report) ||
                 *report.error.message,
             "a failure says why");
    PROPERTY(lseek(file, 0, SEEK_SET) == 0 && read_to_end(file, SIZE_LIMIT, &patch),
             "`size` holds");
    judge_patch(&patch, report.files);
}

void fuzz_prepare(void)
{
    AUTO_BUFFER struct buffer disk = {0};
    target = path_join(enter_own_folder(), TARGET);

    INVARIANT(make_folders(AROUND, 0700) && diff_start());
    for (size_t i = 0; i < COUNT_OF(originals); i++) {
        *ARRAY_PUSH(map.extents, map.count) =
            (struct extent){(char *)originals[i].path, originals[i].mode, disk.length,
                            strlen(originals[i].content)};
        buffer_add_text(&disk, originals[i].content);
    }
    input_disk = memory_file_of(&disk);
    git_form_prepare(&map);
}

void fuzz_one(struct cursor input)
{
    static void (*const ways[])(int) = {as_files, as_copy, as_patch};
    void (*way)(int) = DRAW_FROM(&input, ways);
    AUTO_CLOSE int tree = file_holding(cursor_over("", 0));
    draw_tree(&input, tree);
    lseek(tree, 0, SEEK_SET);
    way(tree);
}
