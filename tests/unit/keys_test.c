#include <sys/param.h>
#include <unistd.h>

#include "host/inputs/input_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/keys/search.h"
#include "lib/keys/shapes.h"
#include "support.h"

TestSuite(keys, .init = enter_scratch_folder, .fini = leave_scratch_folder);

static char *noise(size_t length)
{
    static const char *const kinds[] = {"abcdefghijklmnopqrstuvw", "ABCDEFGHIJKLMNOPQRSTUVW"};
    char *text = heap_zeroed(length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = kinds[i % 2][random_below(strlen(kinds[0]))];
    return text;
}

/* Of a file of spaces that has `text` at `offset`, and `after` more bytes. */
static struct key_search search_for(const char *text, size_t offset, size_t after,
                                    const struct string_list *secrets)
{
    static char file[3 * KEY_SEARCH_BLOCK];
    size_t size = offset + strlen(text) + after;
    memset(file, ' ', size);
    mempcpy(file + offset, text, strlen(text));
    struct key_search search = {.path = "/file", .secrets = secrets};
    for (size_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, KEY_SEARCH_BLOCK);
        memcpy(key_search_block(), file + done, step);
        key_search_take(&search, step, done + step == size);
    }
    return search;
}

Test(keys, the_verdict_is_the_same_wherever_the_bytes_lie)
{
    static const struct {
        const char *before;
        size_t length;
        const char *after;
        bool found;
    } cases[] = {
        {"glrt-", 20, "", true},
        {"glpat-", 19, "", false},
        {"-----BEGIN PRIVATE KEY-----\n", 64, "\n", true},
        {"aws_secret_access_key=", 40, "", true},
        {"aws_secret_access_key=", 41, "", false},
        {"ghp_", 36, "EXAMPLE", false},
        {"aghp_", 36, "", false},
    };
    static const size_t edges[] = {0, KEY_SEARCH_BLOCK - KEY_LOOK_AHEAD, KEY_SEARCH_BLOCK};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *body = noise(cases[i].length);
        AUTO_FREE char *text = heap_format("%s%s%s", cases[i].before, body, cases[i].after);
        for (size_t edge = 0; edge < COUNT_OF(edges); edge++) {
            for (size_t shift = 0; shift <= strlen(text); shift++) {
                size_t offset = edges[edge] ? edges[edge] - shift : shift;
                bool found =
                    search_for(text, offset, edge == 1 ? KEY_SEARCH_BLOCK / 32 : 0, NULL).what;
                if (found != cases[i].found)
                    cr_assert_fail("case %zu at %zu", i, offset);
            }
        }
    }
}

Test(keys, the_longest_secret_is_found_across_the_edge_of_a_block)
{
    AUTO_FREE char *value = noise(8192);
    struct string_list secrets = {&value, 1};
    for (size_t shift = 1; shift < strlen(value); shift += strlen(value) / 2 - 1) {
        cr_assert(search_for(value, KEY_SEARCH_BLOCK - shift, 0, &secrets).has_secret);
        cr_assert(!search_for(value + 1, KEY_SEARCH_BLOCK - shift, 0, &secrets).has_secret);
    }
}

Test(keys, no_finder_reads_outside_its_text)
{
    AUTO_FREE char *forty = noise(40);
    size_t found = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (uint64_t parts = 1 + random_below(8); parts > 0; parts--)
            buffer_add_text(&text, RANDOM_OF(forty, "ghp_", "eyJ", "AKIA", "://", "@", ":", "=",
                                             "\"", "\\", "\n", " ", "#", "$", ".", "password",
                                             "BEGIN PRIVATE KEY----", "0\x82", "sk-", "s"));
        AUTO_FREE char *exact = memcpy(heap_zeroed(text.length), buffer_bytes(&text), text.length);
        struct span span = {exact, exact + text.length};
        found += key_find_token(span, span) != NULL;
        found += key_find_setting(
                     RANDOM_OF("/.env", "/.netrc", "/.pgpass", "/.git/config", "/token", "/a"),
                     span) != NULL;
    }
    cr_assert(found > 0);
}

static const char *refusal(char *allow, char *secret)
{
    static struct error error;
    AUTO_FREE char *from = path_resolve("task");
    AUTO_CLOSE int file = memory_file("", 0);
    __attribute__((cleanup(erofs_free))) struct erofs_writer disk = erofs_begin(file);
    __attribute__((cleanup(packed_input_free))) struct packed_input packed = {0};
    struct string_list none = {0};
    struct input_source source = {.from = from,
                                  .name = "task",
                                  .exclude = &none,
                                  .allow = &(struct string_list){&allow, 1},
                                  .reserved = &none,
                                  .secrets = &(struct string_list){&secret, 1}};
    return input_disk_add(&disk, 0, &source, &packed, &error) ? NULL : error.message;
}

Test(keys, a_refusal_names_whole_files_as_far_as_they_fit_and_counts_the_rest)
{
    for (int i = 0; i < 120; i++) {
        AUTO_FREE char *path = heap_format("task/%03d/.env", i);
        put_file(path, "PASSWORD=hunter2");
    }
    const char *message = refusal("000/", "");
    assert_contains(
        message,
        "; 001/.env has a password or a token: add `exclude = /001/.env` or `allow = /001/.env`;");
    assert_contains(message, "`; `cordon explain` lists the other files, 119 in all");
    cr_assert(!strstr(message, "000/") && !strstr(message, "hunter2"));
    cr_assert(!refusal(".env", ""));
}

Test(keys, a_secrets_value_is_refused_in_a_file_a_link_or_a_name_whatever_is_allowed)
{
    put_file("task/file", "say open-sesame");
    cr_assert(symlink("open-barley", "task/link") == 0);
    put_file("task/open-wheat", "");
    assert_contains(refusal("*", "open-sesame"), "file has the value of a [secret]");
    assert_contains(refusal("*", "open-barley"), "link has the value of a [secret]");
    cr_assert(!strstr(refusal("*", "open-wheat"), "wheat"));
    cr_assert(!refusal("*", "open"));
}

Test(keys, an_input_is_not_read_through_a_link_that_has_come_into_its_path)
{
    put_file("real/task/file", "");
    cr_assert(symlink("real", "link") == 0);
    AUTO_FREE char *here = path_resolve(".");
    AUTO_FREE char *from = path_join(here, "link/task");
    struct string_list none = {0};
    struct input_source source = {
        .from = from, .name = "task", .exclude = &none, .allow = &none, .reserved = &none};
    struct error error;
    cr_assert(!input_search(&source, &(struct packed_input){0}, &error));
    assert_contains(error.message, "symbolic links");
}
