#include "tools/report/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/report/reader.h"
#include "tools/report/timeline.h"

#define SUFFIX ".jsonl"

/* The members of a group start together, so their first records are near the top. */
enum { GROUP_RECORDS = 256, GROUP_BYTES = 1 << 20 };

enum { LABELS_MAX = 16384 };

/* A member is NAME.STEM, and either part may have dots: the name is what all of them share. */
static json_t *name_of_group(const json_t *members)
{
    const char *first = json_string_value(json_array_get(members, 0));
    size_t shared = strlen(first);
    for (size_t i = 1; i < json_array_size(members); i++)
        while (strncmp(first, json_string_value(json_array_get(members, i)), shared) != 0)
            shared--;
    const char *dot = memrchr(first, '.', shared);
    return dot ? json_bytes(first, (size_t)(dot - first)) : json_string(first);
}

static void read_top(struct audit_reader *reader, json_t *row)
{
    json_t *members = json_object_get(row, "sandboxes");
    json_auto_t *seen = json_object();
    for (const struct audit_line *line; (line = audit_reader_next(reader)) && line->record;) {
        const json_t *record = line->record;
        const char *member = record_text(record, "sandbox"), *name = record_text(record, "name");
        json_t *labels = json_object_get(record, "labels");
        bool starts = audit_is(record, "event", "start");
        if (line->number == 1) {
            json_object_set(row, "id", json_object_get(record, "run"));
            json_object_set(row, "started", json_object_get(record, "time"));
        }
        if (starts && json_is_object(labels))
            json_object_set(row, "labels", labels);
        if (starts && *name && strlen(name) <= AUDIT_NAME_MAX)
            json_object_set_new(row, "name", json_string(name));
        if (*member && !json_object_get(seen, member)) {
            json_object_set_new(seen, member, json_true());
            json_array_append_new(members, json_string(member));
        }
        if (!*member || line->number == GROUP_RECORDS || reader->offset > GROUP_BYTES)
            break;
    }
    if (json_array_size(members) > 0)
        json_object_set_new(row, "name", name_of_group(members));
}

static void read_bottom(struct audit_reader *reader, json_t *row)
{
    const struct audit_line *line = audit_reader_last(reader);
    const json_t *last = line ? line->record : NULL;
    bool in_group = *record_text(last, "sandbox");
    bool ended = audit_is(last, "event", "end") && !(in_group && reader->has_writer);
    json_object_set_new(row, "state",
                        json_string(ended                ? "ended"
                                    : reader->has_writer ? "running"
                                                         : "unfinished"));
    if (last)
        json_object_set_new(row, "records", json_integer(audit_number(last, "seq") + 1));
    if (ended)
        json_object_set(row, "ended", json_object_get(last, "time"));
    if (ended && !in_group && strlen(record_text(last, "outcome")) <= AUDIT_NAME_MAX)
        json_object_update_new(
            row, json_pack("{ss sI ss}", "outcome", record_text(last, "outcome"), "exit_code",
                           audit_number(last, "exit_code"), "reported_by",
                           audit_is(last, "reported_by", "host") ? "host" : "guest"));
}

static json_t *glance(const char *path)
{
    json_t *row =
        json_pack("{sn sn s[] s{} sn sn ss sn sn sn sn sn so}", "id", "name", "sandboxes", "labels",
                  "started", "ended", "state", "unreadable", "outcome", "exit_code", "reported_by",
                  "records", "bytes", "path", json_text(path));
    AUDIT_READER(reader);
    struct error ignored;
    if (!audit_reader_open(&reader, path, &ignored))
        return row;
    json_object_set_new(row, "bytes", json_integer((json_int_t)reader.size));
    read_top(&reader, row);
    if (*record_text(row, "id"))
        read_bottom(&reader, row);
    return row;
}

static bool has_labels(const json_t *row, const struct string_list *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        const char *label = wanted->items[i];
        size_t length = strcspn(label, "=");
        json_auto_t *key = json_bytes(label, length);
        json_auto_t *value = label[length] ? json_text(label + length + 1) : NULL;
        const json_t *found =
            json_object_get(json_object_get(row, "labels"), json_string_value(key));
        if (!found || (value && !json_equal(found, value)))
            return false;
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const json_t *one = *(json_t *const *)left, *other = *(json_t *const *)right;
    return strcmp(record_text(one, "started"), record_text(other, "started"))
               ?: strcmp(record_text(one, "id"), record_text(other, "id"))
                      ?: strcmp(record_text(one, "path"), record_text(other, "path"));
}

static bool is_new_file(json_t *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return true;
    AUTO_FREE char *key =
        heap_format("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return !json_object_get(seen, key) && json_object_set_new(seen, key, json_true()) == 0;
}

json_t *catalog_list(const struct string_list *paths, const struct string_list *labels)
{
    AUTO_FREE json_t **rows = heap_zeroed(paths->count * sizeof(json_t *));
    json_auto_t *seen = json_object();
    size_t count = 0;
    for (size_t i = 0; i < paths->count; i++) {
        json_auto_t *row = is_new_file(seen, paths->items[i]) ? glance(paths->items[i]) : NULL;
        if (!row)
            continue;
        json_object_set_new(row, "index", json_integer((json_int_t)i));
        bool wanted = has_labels(row, labels);
        const json_t *own = json_object_get(row, "labels");
        if (json_dumpb(own, NULL, 0, JSON_COMPACT) > LABELS_MAX)
            json_object_set_new(row, "labels", json_shortened(own, LABELS_MAX));
        if (wanted)
            rows[count++] = json_incref(row);
        else if (audit_is(row, "state", "unreadable"))
            say("left out %s, whose labels cannot be read", paths->items[i]);
    }
    qsort(rows, count, sizeof(json_t *), compare_rows);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(sorted, rows[i]);
    return sorted;
}

/* Not those in folders beneath it, where a task's outputs may lie, with a log of its making. */
static bool add_folder(const char *path, struct string_list *paths, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_path(AT_FDCWD, path, &names))
        return fail_errno(error, "cannot list the audit logs in %s", path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *file = path_join(path, names.items[i]);
        if (strcmp(strrchr(names.items[i], '.') ?: "", SUFFIX) == 0)
            string_list_add(paths, file);
    }
    return true;
}

static bool is_named(const json_t *row, const char *name)
{
    const json_t *members = json_object_get(row, "sandboxes");
    for (size_t i = 0; i < json_array_size(members); i++)
        if (strcmp(json_string_value(json_array_get(members, i)), name) == 0)
            return true;
    return audit_is(row, "name", name);
}

static const char *find_by_name(const struct string_list *all, const char *name)
{
    json_auto_t *rows = catalog_list(all, &(struct string_list){0});
    const json_t *latest = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (is_named(json_array_get(rows, i), name)) {
            latest = json_array_get(rows, i);
            count++;
        }
    }
    if (count > 1)
        say("%zu runs were named %s; this is the latest, %s", count, name,
            record_text(latest, "id"));
    return latest && all->items ? all->items[audit_number(latest, "index")] : NULL;
}

static const char *find_by_start(const struct string_list *all, const char *word,
                                 struct error *error)
{
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (strncmp(path_name(all->items[i]), word, strlen(word)) == 0) {
            found = all->items[i];
            count++;
        }
    }
    if (count == 0)
        error_set(error, "there is no file, run or sandbox %s; `cordon audit ls` lists the runs",
                  word);
    else if (count > 1)
        error_set(error, "the ids of %zu runs start with %s; give more of one", count, word);
    return count == 1 ? found : NULL;
}

static bool add_if_there(const char *path, struct string_list *paths)
{
    if (!path || access(path, F_OK) < 0)
        return false;
    string_list_add(paths, path);
    return true;
}

bool catalog_find(const char *word, log_of_sandbox *ask, struct string_list *paths,
                  struct error *error)
{
    struct stat status;
    if (word && !*word)
        return fail(error, "an argument is empty; name a file, a run or a sandbox");
    if (word && stat(word, &status) == 0 && S_ISDIR(status.st_mode))
        return add_folder(word, paths, error);
    if (add_if_there(word, paths))
        return true;
    if (word && strchr(word, '/'))
        return fail_errno(error, "cannot read %s", word);

    AUTO_FREE char *state = place_of_state(error);
    if (!state)
        return false;
    AUTO_FREE char *folder = path_join(state, "audit");
    if (!word)
        return add_folder(folder, paths, error) || errno == ENOENT;
    AUTO_FREE char *by_id = heap_format("%s/%s" SUFFIX, folder, word);
    if (add_if_there(by_id, paths))
        return true;
    AUTO_FREE char *current = ask(word);
    AUTO_STRINGS struct string_list all = {0};
    return add_if_there(current, paths) ||
           ((add_folder(folder, &all, error) || errno == ENOENT) &&
            add_if_there(find_by_name(&all, word) ?: find_by_start(&all, word, error), paths));
}
