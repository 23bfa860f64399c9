#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/digest.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "support.h"

Test(text, escapes_all_that_a_terminal_acts_on)
{
    static const char *const cases[][2] = {
        {"plain caf\u00e9 \U0001f600", "plain caf\u00e9 \U0001f600"},
        {"a\033[2Jb\n", "a\\x1b[2Jb\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xe2\x80\xae"
         "\xe2\x80\xac",
         "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
        {"\xff\xc0\xaf\xed\xa0\x80\xe2\x82", "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *escaped = text_escape(cases[i][0], strlen(cases[i][0]), ESCAPE_CONTROLS);
        cr_assert_str_eq(escaped, cases[i][1]);
    }
}

Test(cursor, never_reads_past_its_end)
{
    AUTO_BUFFER struct buffer whole = {0};
    buffer_put_u64(&whole, 1ULL << 40);
    buffer_put_string(&whole, "word");
    for (size_t size = 0; size <= whole.length; size++) {
        AUTO_FREE uint8_t *exact = memcpy(heap_zeroed(size), buffer_bytes(&whole), size);
        struct cursor cursor = cursor_over(exact, size);
        uint64_t number = cursor_u64(&cursor);
        const char *word = cursor_string(&cursor);
        cr_assert(cursor_finished(&cursor) == (size == whole.length));
        cr_assert(number == (size >= 8 ? 1ULL << 40 : 0));
        cr_assert_str_eq(word, size == whole.length ? "word" : "");
    }
}

Test(cursor, refuses_a_string_with_a_nul_inside_or_none_at_its_end)
{
    struct cursor inside = cursor_over("\3\0\0\0a\0b", 8);
    struct cursor unended = cursor_over("\3\0\0\0abcd", 8);
    cursor_string(&inside);
    cursor_string(&unended);
    cr_assert(inside.failed && unended.failed);
}

Test(path, cleans_by_text_alone)
{
    static const char *const cases[][2] = {{"/a//b/./c/", "/a/b/c"},
                                           {"/a/../../b", "/b"},
                                           {"/", "/"},
                                           {"/a/..", "/"},
                                           {"/..a/b..", "/..a/b.."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = path_clean(cases[i][0]);
        cr_assert_str_eq(clean, cases[i][1]);
    }
}

Test(path, is_within_a_folder_only_by_whole_names)
{
    cr_assert(path_within("/a/b", "/a") && path_within("/a", "/a") && path_within("/a", "/"));
    cr_assert(!path_within("/ab", "/a") && !path_within("/a", "/a/b"));
}

Test(path, sorts_a_folders_content_before_its_neighbours)
{
    cr_assert(path_compare("a", "a/z") < 0 && path_compare("a/z", "a-b") < 0 &&
              path_compare("a-b", "\u00e9") < 0);
}

Test(digest, is_sha256)
{
    cr_assert_str_eq(digest_of("abc", 3).hex,
                     "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}
