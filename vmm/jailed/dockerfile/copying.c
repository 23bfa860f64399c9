/* COPY and ADD. */
#include <string.h>

#include "jailed/dockerfile/draft.h"
#include "jailed/dockerfile/words.h"
#include "lib/base/path.h"
#include "lib/context/modes.h"
#include "lib/formats/json.h"

/* These run in a sandbox of their own, and their arguments are never part of their text. */
static const char download[] =
    "curl -fsSLg --proto =http,https -o /tmp/file -- \"$1\"\n"
    "found=sha256:$(sha256sum </tmp/file | cut -d ' ' -f 1)\n"
    "[ \"${2:-$found}\" = $found ] || { echo \"its checksum is $found, not $2\" >&2; exit 1; }\n"
    "cat /tmp/file";
static const char clone[] =
    "git init -q /tmp/top; cd /tmp/top; git remote add origin -- \"$1\"\n"
    "git fetch -q --depth 1 origin -- \"${3:-HEAD}\"; git checkout -q FETCH_HEAD\n"
    "found=$(git rev-parse HEAD)\n"
    "case $found in \"$2\"*) ;; *) echo \"its commit is $found, not $2\" >&2; exit 1 ;; esac\n"
    "git submodule -q update --init --recursive\n"
    "[ \"$5\" = true ] || find . -name .git -prune -exec rm -r {} +\n"
    "tar -c --sort=name --mtime=@0 -C \"./$4\" --transform 's,^\\.,top,S' .";

struct copy {
    struct draft *draft;
    struct build_step *step;
    json_t *sources; /* as the order describes them */
    bool is_add;
    size_t heredocs_used;
    char *from, *unpack, *checksum, *keeps_git, *parents, *chown, *chmod;
    json_t *excluded;
};

static void copy_free(struct copy *copy)
{
    char *texts[] = {copy->from,    copy->unpack, copy->checksum, copy->keeps_git,
                     copy->parents, copy->chown,  copy->chmod};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    json_decref(copy->sources);
    json_decref(copy->excluded);
}

static bool read_flags(struct copy *copy)
{
    struct draft *draft = copy->draft;
    AUTO_STRINGS struct string_list patterns = {0};
    draft_flags(draft, "exclude", &patterns);
    copy->excluded = json_texts(&patterns);
    return (copy->from = draft_flag(draft, "from")) &&
           (copy->unpack = draft_flag(draft, "unpack")) &&
           (copy->checksum = draft_flag(draft, "checksum")) &&
           (copy->keeps_git = draft_flag(draft, "keep-git-dir")) &&
           (copy->parents = draft_flag(draft, "parents")) &&
           (copy->chown = draft_flag(draft, "chown")) &&
           (copy->chmod = draft_flag(draft, "chmod")) &&
           (mode_change(copy->chmod, &(mode_t){0}) ||
            fail(draft->error, "--chmod=%.40s is no mode; write one like 755 or u+x", copy->chmod));
}

static bool add_heredoc(struct copy *copy)
{
    const struct draft *draft = copy->draft;
    const struct heredoc *heredoc = &draft->instruction->heredocs[copy->heredocs_used++];
    struct scope scope = {draft->variables, draft->escape};
    AUTO_FREE char *text = heredoc->expands ? heredoc_expand(heredoc->content, scope, draft->error)
                                            : heap_string(heredoc->content);
    return text && json_array_append_new(copy->sources, json_pack("{ss ss}", "name", heredoc->name,
                                                                  "text", text)) == 0;
}

static void add_fetched(struct copy *copy, const char *script, const char *const *arguments,
                        json_t *description)
{
    struct build_source *source = ARRAY_PUSH(copy->step->sources, copy->step->source_count);
    source->kind = SOURCE_FETCHED;
    string_list_add(&source->words, "sh");
    string_list_add(&source->words, "-ec");
    string_list_add(&source->words, script);
    string_list_add(&source->words, "ADD");
    for (; *arguments; arguments++)
        string_list_add(&source->words, *arguments);
    json_array_append_new(copy->sources, description);
}

/* A repository's is URL.git#REF:FOLDER. */
static void add_url(struct copy *copy, char *rest)
{
    char *url = strsep(&rest, "#");
    const char *suffix = strrchr(url, '.');
    if (suffix && strcmp(suffix, ".git") == 0) {
        const char *ref = strsep(&rest, ":") ?: "";
        add_fetched(copy, clone,
                    (const char *[]){url, copy->checksum, ref, rest ?: "", copy->keeps_git, NULL},
                    json_object());
        return;
    }
    AUTO_FREE char *place = heap_format("%.*s", (int)strcspn(url, "?"), url);
    const char *name = path_name(strchr(strstr(place, "//") + 2, '/') ?: "");
    bool is_named = name[strspn(name, ".")];
    add_fetched(copy, download, (const char *[]){url, copy->checksum, NULL},
                json_pack("{ss sb}", "name", is_named ? name : "download", "unpack",
                          strcmp(copy->unpack, "true") == 0));
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool add_source(struct copy *copy, const char *word)
{
    struct draft *draft = copy->draft;
    if (heredoc_mark_length(word) && copy->heredocs_used < draft->instruction->heredoc_count)
        return add_heredoc(copy);
    AUTO_FREE char *path = draft_expand(draft, word);
    if (!path)
        return false;
    if (begins(path, "git@") || begins(path, "ssh://") || begins(path, "git://"))
        return fail(draft->error, "a repository is fetched only over HTTP; write an https:// URL");
    if (begins(path, "http://") || begins(path, "https://")) {
        add_url(copy, path);
        return copy->is_add || fail(draft->error, "COPY takes no URL; write ADD");
    }
    if (*copy->checksum)
        return fail(draft->error, "--checksum is only for a URL; remove it");
    json_array_append_new(
        copy->sources,
        json_pack("{sb}", "unpack", copy->is_add && strcmp(copy->unpack, "false") != 0));
    return draft_add_source(draft, copy->step, copy->from,
                            json_pack("{ss sO sb}", "path", path, "exclude", copy->excluded,
                                      "parents", strcmp(copy->parents, "true") == 0));
}

/* A heredoc's mark may have a blank in it. */
static void split_paths(const char *text, struct string_list *words)
{
    for (size_t length; text += strspn(text, BLANKS), *text; text += length) {
        length = heredoc_mark_length(text) ?: word_length(text, 0);
        AUTO_FREE char *word = heap_format("%.*s", (int)length, text);
        string_list_add(words, word);
    }
}

bool apply_copy(struct draft *draft)
{
    const struct instruction *instruction = draft->instruction;
    __attribute__((cleanup(copy_free))) struct copy copy = {
        draft, draft_add_step(draft), json_array(),
        .is_add = strcmp(instruction->verb, "ADD") == 0};
    AUTO_STRINGS struct string_list words = {0};
    if (!words_from_json(instruction->rest, &words))
        split_paths(instruction->rest, &words);
    if (words.count < 2 || heredoc_mark_length(words.items[words.count - 1]))
        return fail(draft->error, "%s needs a source and then a destination", instruction->verb);
    AUTO_FREE char *written = draft_expand(draft, words.items[words.count - 1]);
    if (!written || !read_flags(&copy))
        return false;
    for (size_t i = 0; i + 1 < words.count; i++)
        if (!add_source(&copy, words.items[i]))
            return false;
    AUTO_FREE char *target = draft_path(draft, written);
    const char *last = strrchr(written, '/') ? strrchr(written, '/') + 1 : written;
    step_set_order(copy.step, json_pack("{ss ss sb ss ss sO}", "do", "copy", "to", target, "into",
                                        !*last || strcmp(last, ".") == 0, "chown", copy.chown,
                                        "chmod", copy.chmod, "sources", copy.sources));
    return true;
}
