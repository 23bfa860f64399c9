/* libgit2 finds the hunks and encodes binary files. It knows no modes when it compares buffers, so
 * the headers are written here. */
#include "jailed/copyout/diff.h"

#include <git2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool diff_start(void)
{
    return git_libgit2_init() > 0;
}

static unsigned git_mode(uint32_t mode)
{
    return !mode ? 0 : S_ISLNK(mode) ? 0120000 : mode & S_IXUSR ? 0100755 : 0100644;
}

/* A name is quoted whenever it could be read as anything but itself. */
static char *quote(char side, const char *path)
{
    struct buffer quoted = {0};
    bool plain = true;
    buffer_add(&quoted, (char[]){'"', side, '/'}, 3);
    for (const unsigned char *next = (const unsigned char *)path; *next; next++) {
        char code[5] = {(char)*next};
        if (*next < ' ' || *next > '~' || *next == '"' || *next == '\\')
            snprintf(code, sizeof code, "\\%03o", *next);
        plain &= !code[1] && *next != ' ';
        buffer_add_text(&quoted, code);
    }
    buffer_add_text(&quoted, "\"");
    if (!plain)
        return buffer_text(&quoted);
    buffer_free(&quoted);
    return heap_format("%c/%s", side, path);
}

static git_oid object_id(struct file_version version)
{
    git_oid id = {0};
    if (version.mode)
        git_odb_hash(&id, version.content, version.size, GIT_OBJECT_BLOB);
    return id;
}

static void add_modes(struct buffer *patch, unsigned old, unsigned new)
{
    char line[64] = "";
    if (!old)
        snprintf(line, sizeof line, "new file mode %o\n", new);
    else if (!new)
        snprintf(line, sizeof line, "deleted file mode %o\n", old);
    else if (old != new)
        snprintf(line, sizeof line, "old mode %o\nnew mode %o\n", old, new);
    buffer_add_text(patch, line);
}

static void add_index(struct buffer *patch, struct file_version old, struct file_version new)
{
    char old_hex[GIT_OID_HEXSZ + 1], new_hex[GIT_OID_HEXSZ + 1], mode[16] = "";
    git_oid old_id = object_id(old), new_id = object_id(new);
    if (git_mode(old.mode) == git_mode(new.mode))
        snprintf(mode, sizeof mode, " %o", git_mode(old.mode));
    AUTO_FREE char *line =
        heap_format("index %s..%s%s\n", git_oid_tostr(old_hex, sizeof old_hex, &old_id),
                    git_oid_tostr(new_hex, sizeof new_hex, &new_id), mode);
    buffer_add_text(patch, line);
}

static size_t count_lines(struct file_version version)
{
    size_t count = 0;
    for (size_t i = 0; i < version.size; i++)
        count += ((const char *)version.content)[i] == '\n';
    return count;
}

/* Adds all that libgit2 writes after its own header, with `names` before text hunks. */
static bool add_body(struct buffer *patch, const char *names, struct file_version old,
                     struct file_version new, struct error *error)
{
    static const char text_mark[] = "\n@@ ", binary_mark[] = "\nGIT binary patch\n";
    git_diff_options options = {
        .version = GIT_DIFF_OPTIONS_VERSION, .flags = GIT_DIFF_SHOW_BINARY, .context_lines = 3};
    /* Each line costs libgit2 over 100 bytes: a file of newlines would take tens of gigabytes. */
    enum { LINES_MAX = 2000000 };
    if (count_lines(old) + count_lines(new) > LINES_MAX)
        options.flags |= GIT_DIFF_FORCE_BINARY;
    git_patch *difference = NULL;
    git_buf text = {0};
    bool made = git_patch_from_buffers(&difference, old.content, old.size, "file", new.content,
                                       new.size, "file", &options) == 0 &&
                git_patch_to_buf(&text, difference) == 0;
    if (made) {
        bool binary = git_patch_get_delta(difference)->flags & GIT_DIFF_FLAG_BINARY;
        const char *body = strstr(text.ptr, binary ? binary_mark : text_mark);
        made = body;
        if (body) {
            buffer_add_text(patch, binary ? "" : names);
            buffer_add(patch, body + 1, text.size - (size_t)(body + 1 - text.ptr));
        }
    }
    git_buf_dispose(&text);
    git_patch_free(difference);
    return made || fail(error, "cannot compare it with the input's own");
}

bool diff_file(struct buffer *patch, const char *path, struct file_version old,
               struct file_version new, struct error *error)
{
    const struct file_version none = {.content = ""};
    if (old.mode && new.mode && S_ISLNK(old.mode) != S_ISLNK(new.mode))
        return diff_file(patch, path, old, none, error) && diff_file(patch, path, none, new, error);
    bool same_content = old.size == new.size &&memcmp(old.content, new.content, old.size) == 0;
    if (same_content && git_mode(old.mode) == git_mode(new.mode))
        return true;

    AUTO_FREE char *old_name = quote('a', path);
    AUTO_FREE char *new_name = quote('b', path);
    AUTO_FREE char *header = heap_format("diff --git %s %s\n", old_name, new_name);
    AUTO_FREE char *names = heap_format("--- %s\n+++ %s\n", old.mode ? old_name : "/dev/null",
                                        new.mode ? new_name : "/dev/null");
    buffer_add_text(patch, header);
    add_modes(patch, git_mode(old.mode), git_mode(new.mode));
    if (!same_content || !old.mode || !new.mode)
        add_index(patch, old, new);
    return same_content || add_body(patch, names, old, new, error) ||
           fail_within(error, "%s", path);
}
