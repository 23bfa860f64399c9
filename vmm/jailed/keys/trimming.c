/* The jail has no absolute paths, so libgit2 is given relative ones, and the working folder goes to
 * and fro between the two folders. */
#include "jailed/keys/trimming.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/keys/marks.h"
#include "jailed/keys/references.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree.h"

struct trim {
    int from, to;
    git_odb *store;
    git_repository *repository;
    git_packbuilder *pack;
    git_indexer *indexer;
    git_indexer_progress progress;
    struct marks taken;
    struct buffer shallow; /* the commits whose parents are left out, a line each */
    struct error *error;
};

static bool succeeded(const struct trim *trim, int status)
{
    const git_error *cause = git_error_last();
    return status == 0 ||
           fail(trim->error, "%s", cause ? cause->message : "libgit2 gave no reason");
}

static bool take_tree(struct trim *trim, const git_oid *id, const char *name, int depth)
{
    git_tree *tree = NULL;
    bool taken = (depth <= TREE_DEPTH_MAX ||
                  fail(trim->error, "it is over %d folders deep", TREE_DEPTH_MAX)) &&
                 succeeded(trim, git_tree_lookup(&tree, trim->repository, id)) &&
                 succeeded(trim, git_packbuilder_insert(trim->pack, id, name));
    for (size_t i = 0; taken && i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        const git_oid *inner = git_tree_entry_id(entry);
        if (git_tree_entry_type(entry) == GIT_OBJECT_COMMIT || !marks_add(&trim->taken, inner, ""))
            continue;
        AUTO_FREE char *path = heap_format("%s/%s", name, git_tree_entry_name(entry));
        taken = git_tree_entry_type(entry) == GIT_OBJECT_TREE
                    ? take_tree(trim, inner, path, depth + 1)
                    : succeeded(trim, git_packbuilder_insert(trim->pack, inner, path));
    }
    git_tree_free(tree);
    return taken;
}

static bool take_commits(struct trim *trim, const git_oid *head, enum git_history kept)
{
    AUTO_BUFFER struct buffer queue = {0}, boundary = {0};
    read_file(AT_FDCWD, "shallow", SIZE_MAX / 2, &boundary);
    marks_add(&trim->taken, head, "");
    buffer_add(&queue, head, sizeof *head);
    bool taken = true;
    for (git_oid id; taken && queue.length > 0;) {
        git_commit *commit = NULL;
        memcpy(&id, buffer_bytes(&queue), sizeof id);
        buffer_consume(&queue, sizeof id);
        taken = succeeded(trim, git_commit_lookup(&commit, trim->repository, &id)) &&
                succeeded(trim, git_packbuilder_insert(trim->pack, &id, NULL)) &&
                (!marks_add(&trim->taken, git_commit_tree_id(commit), "") ||
                 take_tree(trim, git_commit_tree_id(commit), "", 0));
        unsigned parents = taken ? git_commit_parentcount(commit) : 0;
        if (parents > 0 &&
            (kept == HISTORY_NONE || strstr(buffer_text(&boundary), git_oid_tostr_s(&id)))) {
            buffer_add_text(&trim->shallow, git_oid_tostr_s(&id));
            buffer_add_text(&trim->shallow, "\n");
            parents = 0;
        }
        for (unsigned i = 0; i < parents; i++)
            if (marks_add(&trim->taken, git_commit_parent_id(commit, i), ""))
                buffer_add(&queue, git_commit_parent_id(commit, i), sizeof id);
        git_commit_free(commit);
    }
    return taken;
}

static int pass_to_indexer(void *bytes, size_t size, void *context)
{
    struct trim *trim = context;
    return fchdir(trim->to) ?: git_indexer_append(trim->indexer, bytes, size, &trim->progress) ?: fchdir(trim->from);
}

static bool write_objects(struct trim *trim, const git_oid *head)
{
    git_commit *commit = NULL;
    git_tree *tree = NULL;
    git_index *index = NULL;
    bool written = succeeded(
        trim, fchdir(trim->to) ?: git_indexer_new(&trim->indexer, "objects/pack", 0, NULL, NULL)
              ?: git_index_open(&index, "index") ?: fchdir(trim->from)
              ?: git_packbuilder_foreach(trim->pack, pass_to_indexer, trim)
              ?: git_commit_lookup(&commit, trim->repository, head) ?: git_commit_tree(&tree, commit)
              ?: git_index_read_tree(index, tree) ?: fchdir(trim->to)
              ?: git_indexer_commit(trim->indexer, &trim->progress) ?: git_index_write(index)
              ?: fchdir(trim->from));
    git_index_free(index);
    git_tree_free(tree);
    git_commit_free(commit);
    return written;
}

static void add_reference(struct buffer *text, const char *name, const git_oid *id)
{
    AUTO_FREE char *line = heap_format("%s %s\n", git_oid_tostr_s(id), name);
    buffer_add_text(text, line);
}

/* A tag's own object is not one that HEAD can reach, so each leads straight to its commit. */
static void add_tags(struct trim *trim, const struct references *references, struct buffer *text)
{
    for (const struct reference *tag = references->tags;
         tag < references->tags + references->tag_count; tag++) {
        git_object *object = NULL, *commit = NULL;
        if (git_object_lookup(&object, trim->repository, &tag->id, GIT_OBJECT_ANY) == 0 &&
            git_object_peel(&commit, object, GIT_OBJECT_COMMIT) == 0 &&
            marks_have(&trim->taken, git_object_id(commit)))
            add_reference(text, tag->name, git_object_id(commit));
        git_object_free(commit);
        git_object_free(object);
    }
}

static bool write_text(const struct trim *trim, const char *name, const struct buffer *text)
{
    AUTO_CLOSE int file = openat(trim->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (file >= 0 && write_all(file, buffer_bytes(text), text->length)) ||
           fail_errno(trim->error, "cannot write to the cache");
}

static bool make_layout(const struct trim *trim)
{
    static const char *const folders[] = {"objects", "objects/info", "objects/pack",
                                          "refs",    "refs/heads",   "refs/tags"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (mkdirat(trim->to, folders[i], 0755) < 0)
            return fail_errno(trim->error, "cannot write to the cache");
    return true;
}

/* The process ends after this, so nothing is freed. */
bool trimming_write(int from, int to, enum git_history kept, struct error *error)
{
    static struct trim trim;
    static struct references references;
    const struct reference *head = &references.head;
    AUTO_BUFFER struct buffer text = {0};
    trim = (struct trim){from, to, .error = error};
    if (!references_read(&references, error) || !make_layout(&trim))
        return false;
    if (git_oid_is_zero(&head->id))
        return true;
    if (!succeeded(&trim, git_odb_open(&trim.store, "objects")
                              ?: git_repository_wrap_odb(&trim.repository, trim.store)
                              ?: git_packbuilder_new(&trim.pack, trim.repository)) ||
        !take_commits(&trim, &head->id, kept) || !write_objects(&trim, &head->id))
        return false;
    if (head->name && !path_within(head->name, "refs/tags"))
        add_reference(&text, head->name, &head->id);
    add_tags(&trim, &references, &text);
    return write_text(&trim, "packed-refs", &text) &&
           (trim.shallow.length == 0 || write_text(&trim, "shallow", &trim.shallow));
}
