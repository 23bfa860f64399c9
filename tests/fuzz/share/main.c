/* cordon-share, without its jail or its mounts, so that only its own checks keep a guest in. A
 * script has requests with likely fields, requests of any bytes, and the host's own renames. */
#include <fcntl.h>
#include <ftw.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../fuzz.h"
#include "jailed/share/extended.h"
#include "jailed/share/fuse.h"
#include "jailed/share/nodes.h"
#include "jailed/share/survey.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/share_device.h"

#define PRIVATE "not for the guest"
#define HOSTS "the host's own"

enum { KNOWN_MAX = 16, SIZE_LIMIT = 1 << 16, STEPS_MAX = 200 };

static const char *const names[] = {
    "a",          "b",     "d",      ".git",   "config",       "hooks", "HEAD", "refs",
    "private",    "away",  ".envrc", "policy", "..",           ".",     "",     "d/a",
    "../outside", "../..", "/",      "hard",   "node_modules", "user.a"};
static const char *const protected[] = {"w/.git/config", "w/.git/hooks/a", "w/.envrc", "w/policy"};

static char *top;
static uint64_t nodes[KNOWN_MAX], handles[KNOWN_MAX], size_found;
static size_t node_count, handle_count;

STAND_IN(bool, write_all, int fd, const void *bytes, size_t size)
{
    MILESTONE("a refusal is reported");
    return true;
}

void fuzz_prepare(void)
{
    top = path_join(enter_own_folder(), "w");
    shares_folder = open(".", O_PATH);
    serves_attributes = true;
}

static void put(const char *path, const char *text)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_CLOSE int file = make_folders(folder, 0755) ? open(path, O_WRONLY | O_CREAT, 0644) : -1;
    INVARIANT(real_write_all(file, text, strlen(text)));
}

static struct share *lay_out(void)
{
    struct share_settings settings = {"w",
                                      heap_string(top),
                                      .is_writable = true,
                                      .is_guarded = true,
                                      .searched_at = clock_read(CLOCK_REALTIME),
                                      .size_limit = SIZE_LIMIT,
                                      .entry_limit = 40};
    for (size_t i = 0; i < COUNT_OF(protected); i++)
        put(protected[i], HOSTS);
    put("outside/a", PRIVATE);
    put("w/d/private", PRIVATE);
    put("w/.git/HEAD", "");
    put("w/.git/refs/a", "");
    put("w/a", "a");
    INVARIANT(symlink("../outside", "w/away") == 0 && link("w/.envrc", "w/hard") == 0);
    string_list_add(&settings.exclude, "/d/private");
    string_list_add(&settings.trusted, "/policy");
    struct share *share = share_add(&settings);
    shares_tend(survey_share, nodes_drop_share);
    return share;
}

static void ask(uint32_t code, uint64_t node, const struct buffer *body)
{
    AUTO_BUFFER struct buffer message = {0}, answer = {0};
    struct fuse_in_header header = {.opcode = code, .nodeid = node};
    struct fuse_out_header out = {0};
    struct fuse_entry_out entry;
    buffer_add(&message, &header, sizeof header);
    buffer_add(&message, buffer_bytes(body), body->length);
    fuse_serve(cursor_of(&message), &answer);
    struct cursor rest = cursor_of(&answer);
    PROPERTY(!cursor_holds(rest, PRIVATE), "nothing that is excluded or outside is read");
    PROPERTY(answer.length <= SHARE_MESSAGE_MAX, "an answer fits in a packet");
    if (!cursor_copy(&rest, &out, sizeof out) || out.error)
        return;
    bool has_entry = code == FUSE_LOOKUP || code == FUSE_MKDIR || code == FUSE_CREATE ||
                     code == FUSE_SYMLINK || code == FUSE_MKNOD;
    if (has_entry && cursor_copy(&rest, &entry, sizeof entry))
        nodes[node_count++ % KNOWN_MAX] = entry.nodeid;
    if (code == FUSE_OPEN || code == FUSE_OPENDIR || code == FUSE_CREATE)
        handles[handle_count++ % KNOWN_MAX] = cursor_u64(&rest);
    if (code == FUSE_RENAME2)
        MILESTONE("something is renamed");
    if (code == FUSE_WRITE)
        MILESTONE("something is written");
}

/* A letter for each field: a node, a handle, a name, a mode, zeros, and numbers of 32 and 64 bits.
 */
static void ask_likely(struct cursor *input)
{
    static const struct {
        uint32_t code;
        const char *fields;
    } forms[] = {
        {FUSE_LOOKUP, "s"},
        {FUSE_CREATE, "im00s"},
        {FUSE_MKDIR, "m0s"},
        {FUSE_SYMLINK, "ss"},
        {FUSE_RENAME2, "ni0ss"},
        {FUSE_LINK, "ns"},
        {FUSE_OPEN, "i0"},
        {FUSE_WRITE, "hlii00i0ssss"},
        {FUSE_READ, "hli00000"},
        {FUSE_UNLINK, "s"},
        {FUSE_RMDIR, "s"},
        {FUSE_MKNOD, "m000s"},
        {FUSE_SETATTR, "i0hl00lll000m0ii0"},
        {FUSE_OPENDIR, "00"},
        {FUSE_READDIRPLUS, "h00m00000"},
        {FUSE_READDIR, "h00m00000"},
        {FUSE_RELEASE, "h0000"},
        {FUSE_READLINK, ""},
        {FUSE_SETXATTR, "i0ss"},
        {FUSE_GETXATTR, "i0s"},
        {FUSE_LISTXATTR, "i0"},
        {FUSE_STATFS, ""},
        {FUSE_GETATTR, ""},
    };
    static const uint32_t modes[] = {S_IFREG | 0644, 0755,           S_IFREG | 04755,
                                     S_IFCHR | 0666, S_IFIFO | 0600, 02777};
    AUTO_BUFFER struct buffer body = {0};
    size_t form = draw_u8(input) % COUNT_OF(forms);
    uint64_t node = DRAW_FROM(input, nodes);
    for (const char *field = forms[form].fields; *field; field++) {
        const char *name = *field == 's' ? DRAW_FROM(input, names) : NULL;
        if (name)
            buffer_add(&body, name, strlen(name) + 1);
        else if (strchr("nhl", *field))
            buffer_put_u64(&body, *field == 'n'   ? DRAW_FROM(input, nodes)
                                  : *field == 'h' ? DRAW_FROM(input, handles)
                                                  : draw_u8(input) * 1021U);
        else
            buffer_put_u32(&body, *field == 'm'   ? DRAW_FROM(input, modes)
                                  : *field == 'i' ? draw_u8(input)
                                                  : 0);
    }
    ask(forms[form].code, node, &body);
}

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int judge_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    AUTO_FREE char *target = read_link(AT_FDCWD, path);
    AUTO_FREE char *real = target && !strstr(target, "away") && strcmp(path, "w/away") != 0
                               ? realpath(path, NULL)
                               : NULL;
    PROPERTY(!real || path_within(real, top), "no link of the guest's leads out");
    PROPERTY(!S_ISCHR(status->st_mode) &&
                 (S_ISDIR(status->st_mode) || !(status->st_mode & (S_ISUID | S_ISGID))),
             "no device or setuid file is made");
    PROPERTY(kind != FTW_D || strcmp(path, "w/.git") == 0 || !has(path, "HEAD") ||
                 !has(path, "refs") || !(has(path, "config") || has(path, "hooks")),
             "no new repository has a configuration or hooks");
    size_found += S_ISREG(status->st_mode) ? (uint64_t)status->st_size / status->st_nlink : 0;
    return 0;
}

static void judge(void)
{
    AUTO_STRINGS struct string_list outside = {0};
    for (size_t i = 0; i <= COUNT_OF(protected); i++) {
        AUTO_BUFFER struct buffer text = {0};
        PROPERTY(read_file(AT_FDCWD, i ? protected[i - 1] : "outside/a", SIZE_LIMIT, &text) &&
                     strcmp(buffer_text(&text), i ? HOSTS : PRIVATE) == 0,
                 "what is protected or outside stays as it is");
    }
    PROPERTY(list_path(AT_FDCWD, "outside", &outside) && outside.count == 1,
             "nothing is made outside");
    size_found = 0;
    nftw("w", judge_entry, KNOWN_MAX, FTW_PHYS);
    PROPERTY(size_found <= SIZE_LIMIT + PATH_MAX, "the share stays under its cap");
}

void fuzz_one(struct cursor input)
{
    struct share *share = lay_out();
    AUTO_BUFFER struct buffer key = {0};
    node_count = handle_count = 0;
    buffer_add(&key, "w:0:0", sizeof "w:0:0");
    ask(FUSE_LOOKUP, FUSE_ROOT_ID, &key);
    for (int step = 0; step < STEPS_MAX && input.left > 0; step++) {
        uint8_t kind = draw_u8(&input);
        if (kind < 224) {
            ask_likely(&input);
        } else if (kind < 248) {
            uint8_t code = draw_u8(&input);
            uint64_t node = kind & 1 ? FUSE_ROOT_ID : DRAW_FROM(&input, nodes);
            struct cursor bytes = draw_piece(&input);
            ask(code, node, &(struct buffer){(uint8_t *)bytes.bytes, .length = bytes.left});
        } else if (renameat2(AT_FDCWD, "w/b", AT_FDCWD, "moved", RENAME_NOREPLACE) == 0) {
            MILESTONE("the host puts a link in a folder's place");
            INVARIANT(symlink("../outside", "w/b") == 0);
            ask_likely(&input);
            INVARIANT(unlink("w/b") == 0 && rename("moved", "w/b") == 0);
        }
    }
    judge();
    share->is_removed = true;
    shares_tend(survey_share, nodes_drop_share);
    INVARIANT(remove_tree(AT_FDCWD, "w") && remove_tree(AT_FDCWD, "outside"));
}
