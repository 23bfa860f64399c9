#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/copyout/diff.h"
#include "jailed/copyout/extract.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree.h"
#include "support.h"

TestSuite(copyout, .init = enter_scratch_folder, .fini = leave_scratch_folder);

enum { FILE_MODE = S_IFREG | 0644, FOLDER = S_IFDIR | 0755, LINK = S_IFLNK | 0777 };

static int tree = -1;
static struct copyout_report report;

static void add(uint32_t mode, const char *path, const char *content)
{
    struct tree_entry entry = {.mode = mode, .size = strlen(content), .modified = 1000000};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    if (tree < 0)
        tree = memory_file("", 0);
    cr_assert(tree_write_entry(tree, &entry) && write_all(tree, content, entry.size));
}

/* The tree ends `missing` bytes early. */
static bool extract(const char *target, uint64_t limit, off_t missing)
{
    cr_assert(tree_write_end(tree) && ftruncate(tree, lseek(tree, 0, SEEK_CUR) - missing) == 0 &&
              lseek(tree, 0, SEEK_SET) == 0);
    cr_assert(make_folders(target, 0755));
    AUTO_CLOSE int folder = open(target, O_RDONLY | O_CLOEXEC);
    report = (struct copyout_report){0};
    bool complete = extract_tree(tree, folder, &(struct copyout_job){.size_limit = limit}, &report);
    descriptor_close(&tree);
    return complete;
}

static bool exists(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

Test(copyout, makes_no_device_and_no_setuid_bit)
{
    add(S_IFBLK | 0666, "disk", "");
    add(S_IFIFO | 0666, "pipe", "");
    add(S_IFREG | 06777, "program", "text");
    add(S_IFDIR | 02000, "shared", "");
    cr_assert(extract("to", 100, 0) && report.skipped == 2 && !exists("to/disk") &&
              !exists("to/pipe"));
    struct stat status;
    cr_assert(stat("to/program", &status) == 0 && (status.st_mode & 07722) == 0700 &&
              status.st_mtime == 1000000);
    cr_assert(stat("to/shared", &status) == 0 && (status.st_mode & 07777) == 0700);
}

Test(copyout, refuses_a_path_that_is_not_plain)
{
    static const char *const paths[] = {
        "../escaped", "/escaped", "a/../../escaped", ".", "..", "a//b", "a/", "a/./b"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        add(FILE_MODE, paths[i], "x");
        cr_assert(!extract("to", 100, 0) && !exists("escaped"));
        assert_contains(report.error.message, "a path that is not allowed");
    }
}

Test(copyout, writes_through_no_link_not_even_one_that_stays_inside)
{
    add(FOLDER, "a", "");
    add(LINK, "b", "a");
    add(FILE_MODE, "b/file", "x");
    cr_assert(!extract("to", 100, 0) && exists("to/b") && !exists("to/a/file"));

    put_file("victim", "intact");
    cr_assert(mkdir("planted", 0755) == 0 && symlink("../victim", "planted/file") == 0);
    add(FILE_MODE, "file", "x");
    cr_assert(!extract("planted", 100, 0));
    cr_assert_str_eq(file_text("victim"), "intact");
}

Test(copyout, leaves_out_links_that_lead_out)
{
    add(LINK, "absolute", "/etc/passwd");
    add(FOLDER, "d", "");
    add(LINK, "d/beside", "../file");
    add(LINK, "d/chained", "top/..");
    add(LINK, "d/out", "../../x");
    add(LINK, "d/top", "..");
    add(LINK, "up", "./..");
    cr_assert(extract("to", 100, 0) && report.skipped == 4 && report.files == 2 &&
              exists("to/d/beside") && exists("to/d/top"));
}

Test(copyout, refuses_a_name_that_comes_twice)
{
    add(FILE_MODE, "a", "first");
    add(FILE_MODE, "a", "second");
    cr_assert(!extract("to", 100, 0));
    assert_contains(report.error.message, "twice or out of order");
    cr_assert_str_eq(file_text("to/a"), "first");
}

Test(copyout, a_copy_cut_off_anywhere_fails_and_leaves_only_whole_files)
{
    for (off_t missing = 1; missing < 50; missing++) {
        AUTO_FREE char *target = heap_format("to-%ld", missing);
        AUTO_FREE char *file = path_join(target, "b");
        add(FILE_MODE, "a", "whole");
        add(FILE_MODE, "b", "0123456789");
        cr_assert(!extract(target, 100, missing));
        assert_contains(report.error.message, "cut off");
        cr_assert(exists(file) == (missing <= 4));
    }
}

Test(copyout, stops_at_its_size)
{
    for (uint64_t limit = 9; limit <= 10; limit++) {
        add(FILE_MODE, "a", "12345");
        add(FILE_MODE, "b", "12345");
        cr_assert(extract(limit == 9 ? "small" : "exact", limit, 0) == (limit == 10));
    }
    cr_assert(exists("small/a") && !exists("small/b") && exists("exact/b"));
}

Test(copyout, empty_entries_count_toward_the_size)
{
    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *name = heap_format("%04d", i);
        add(FOLDER, name, "");
    }
    cr_assert(!extract("to", 4096, 0) && exists("to/1024") && !exists("to/1025"));
}

Test(copyout, stops_at_a_million_entries)
{
    add(FOLDER, "a", "");
    add(FOLDER, "b", "");
    struct tree_reader reader = {.fd = tree, .count = TREE_ENTRIES_MAX - 1};
    cr_assert(lseek(tree, 0, SEEK_SET) == 0 && tree_read_entry(&reader, &report.error) &&
              !tree_read_entry(&reader, &report.error));
    assert_contains(report.error.message, "more than 1000000 entries");
}

Test(copyout, a_file_of_millions_of_lines_is_not_compared_line_by_line)
{
    static char lines[2000001];
    memset(lines, '\n', sizeof lines);
    AUTO_BUFFER struct buffer patch = {0};
    cr_assert(diff_start() &&
              diff_file(&patch, "lines", (struct file_version){.content = ""},
                        (struct file_version){FILE_MODE, lines, sizeof lines}, &report.error));
    cr_assert(strstr(buffer_text(&patch), "\nGIT binary patch\n"));
}
