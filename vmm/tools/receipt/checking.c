#include "tools/receipt/checking.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "tools/receipt/statement.h"
#include "tools/report/reader.h"

static const json_t *at(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static bool all_sandboxes(const json_t *predicate, bool (*meets)(const json_t *sandbox))
{
    const json_t *sandboxes = at(predicate, "sandboxes");
    for (size_t i = 0; i < json_array_size(sandboxes); i++)
        if (!meets(json_array_get(sandboxes, i)))
            return false;
    return json_array_size(sandboxes) > 0;
}

/* A machine that comes from a snapshot may have had any network before, unless it has no device. */
static bool is_cut_off(const json_t *sandbox)
{
    const json_t *reach = at(sandbox, "reach");
    return audit_is(reach, "network", "none") ||
           (!json_is_object(at(sandbox, "snapshot")) &&
            (json_array_size(at(reach, "egress")) == 0 ||
             audit_is(at(sandbox, "recording"), "mode", "replay")));
}

static bool is_untripped(const json_t *sandbox)
{
    return json_array_size(at(sandbox, "tripwires")) == 0;
}

static bool has_no_egress(const json_t *predicate)
{
    return all_sandboxes(predicate, is_cut_off);
}

static bool has_no_tripwire(const json_t *predicate)
{
    return all_sandboxes(predicate, is_untripped);
}

/* A task with several steps is graded several times. */
static bool all_gradings(const json_t *predicate, bool may_be_flagged)
{
    const json_t *gradings = at(at(predicate, "eval"), "gradings");
    for (size_t i = 0; i < json_array_size(gradings); i++) {
        const json_t *grading = json_array_get(gradings, i);
        if (!audit_is(grading, "mode", "clean-room") ||
            (!may_be_flagged && json_array_size(at(grading, "flagged")) > 0))
            return false;
    }
    return json_array_size(gradings) > 0;
}

static bool has_clean_room(const json_t *predicate)
{
    return all_gradings(predicate, true);
}

static bool is_unflagged(const json_t *predicate)
{
    return all_gradings(predicate, false);
}

static const struct {
    const char *name;
    bool (*is_met)(const json_t *predicate);
    const char *fault;
} known[] = {
    {"no-egress", has_no_egress, "a sandbox could reach the outside"},
    {"no-tripwire", has_no_tripwire, "a tripwire fired"},
    {"clean-room", has_clean_room, "it was not graded in a clean room"},
    {"unflagged", is_unflagged,
     "it was not graded in a clean room, or changed what grading rests on"},
};

bool requirement_is_known(const char *name, struct error *error)
{
    error_set(error, "--require %s is not known; use one of", name);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(known[i].name, name) == 0)
            return true;
        error_append(error, " %s", known[i].name);
    }
    return false;
}

void statement_check(const json_t *statement, const struct string_list *requirements,
                     json_t *faults)
{
    if (!audit_is(statement, "_type", STATEMENT_TYPE) ||
        !audit_is(statement, "predicateType", PREDICATE_TYPE))
        json_array_append_new(faults, json_string("it is not a receipt that this Cordon knows"));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (string_list_has(requirements, known[i].name) &&
            !known[i].is_met(at(statement, "predicate")))
            json_array_append_new(faults, json_sprintf("%s: %s", known[i].name, known[i].fault));
}

static bool hash_file(const char *path, struct digest *digest)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return file >= 0 && digest_of_file(file, digest);
}

static bool hash_tree(struct hasher *hasher, const char *top, const char *path)
{
    AUTO_STRINGS struct string_list names = {0};
    AUTO_FREE char *folder = path_join(top, path);
    if (!list_path(AT_FDCWD, folder, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]), *whole = path_join(top, inner);
        AUTO_FREE char *target = read_link(AT_FDCWD, whole);
        struct digest digest = digest_of(target ?: "", strlen(target ?: ""));
        struct stat status;
        if (lstat(whole, &status) < 0 || (S_ISREG(status.st_mode) && !hash_file(whole, &digest)))
            return false;
        hasher_add_entry(hasher, status.st_mode, S_ISDIR(status.st_mode) ? NULL : &digest, inner);
        if (S_ISDIR(status.st_mode) && !hash_tree(hasher, top, inner))
            return false;
    }
    return true;
}

bool subject_digest(const char *path, struct digest *digest, struct error *error)
{
    struct hasher hasher = hasher_start();
    struct stat status;
    if (stat(path, &status) < 0 ||
        !(S_ISDIR(status.st_mode) ? hash_tree(&hasher, path, "") : hash_file(path, digest)))
        return fail_errno(error, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        *digest = hasher_finish(&hasher);
    return true;
}

bool statement_has_subject(const json_t *statement, const struct digest *digest)
{
    const json_t *subjects = at(statement, "subject");
    for (size_t i = 0; i < json_array_size(subjects); i++)
        if (audit_is(at(json_array_get(subjects, i), "digest"), "sha256", digest->hex))
            return true;
    return false;
}

bool receipts_find(const char *path, struct string_list *paths, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_path(AT_FDCWD, path, &names)) {
        string_list_add(paths, path);
        return errno == ENOTDIR || fail_errno(error, "cannot read %s", path);
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        struct stat status;
        if (lstat(inner, &status) == 0 && S_ISDIR(status.st_mode) &&
            !receipts_find(inner, paths, error))
            return false;
        if (stat(inner, &status) == 0 && S_ISREG(status.st_mode) &&
            fnmatch("*.intoto.jsonl", inner, 0) == 0)
            string_list_add(paths, inner);
    }
    return true;
}
