#include "host/checkpoints/gathering.h"

#include <string.h>

#include "host/checkpoints/checkpoint.h"
#include "host/control/client.h"
#include "host/control/connection.h"
#include "host/launch/snapshots.h"
#include "lib/formats/json.h"

static int by_address(const void *left, const void *right)
{
    json_int_t one = json_integer_value(
        json_object_get(((const struct gathered *)left)->description, "address"));
    json_int_t other = json_integer_value(
        json_object_get(((const struct gathered *)right)->description, "address"));
    return (one > other) - (one < other);
}

bool gathering_open(struct gathering *gathering, const char *name, bool is_only_saved,
                    struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    string_list_add(&names, name);
    control_expand_groups(&names);
    gathering->is_group = strcmp(names.items[0], name) != 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CONNECTION struct connection connection = NO_CONNECTION;
        json_t *description =
            is_only_saved && !gathering->is_group
                ? json_object()
                : control_ask(&connection, names.items[i], "describe", NULL, error);
        if (!description)
            return false;
        *ARRAY_PUSH(gathering->members, gathering->count) =
            (struct gathered){heap_string(names.items[i]), description, NO_SNAPSHOT};
    }
    qsort(gathering->members, gathering->count, sizeof *gathering->members, by_address);
    return true;
}

void gathering_free(struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->count; i++) {
        free(gathering->members[i].name);
        json_decref(gathering->members[i].description);
        snapshot_free(&gathering->members[i].snapshot);
    }
    free(gathering->members);
    *gathering = (struct gathering){0};
}

static bool tell_each(const struct gathering *gathering, size_t count, const char *request,
                      struct error *error)
{
    bool is_told = true;
    for (size_t i = 0; gathering->is_group && i < count; i++)
        is_told &= control_tell(gathering->members[i].name, request, NULL,
                                is_told ? error : &(struct error){0});
    return is_told;
}

bool gathering_save(struct gathering *gathering, json_t *fields, struct error *error)
{
    json_auto_t *request = fields;
    if (gathering->is_group)
        json_object_set_new(request, "pause", json_true());
    size_t saved = 0;
    for (; saved < gathering->count; saved++) {
        struct gathered *member = &gathering->members[saved];
        json_auto_t *answer =
            launch_take_snapshot(member->name, json_copy(request), &member->snapshot, error);
        if (!answer)
            break;
        json_object_update(member->description, json_object_get(answer, "start"));
    }
    bool is_saved = saved == gathering->count;
    return tell_each(gathering, saved, "resume", is_saved ? error : &(struct error){0}) && is_saved;
}

bool gathering_recall(struct gathering *gathering, const char *tag, struct error *error)
{
    AUTO_FREE char *first = NULL;
    for (struct gathered *member = gathering->members;
         member < gathering->members + gathering->count; member++) {
        AUTO_FREE char *moment = NULL;
        if (!checkpoint_read(&member->snapshot, member->name, tag, &moment, error))
            return false;
        if (strcmp(member->snapshot.run_id, record_text(member->description, "run")) != 0)
            return fail(error,
                        "the checkpoint %s is of an earlier sandbox named %s; start that again "
                        "with `cordon restore %s:%s`",
                        tag, member->name, member->name, tag);
        first = first ?: heap_string(moment);
        if (strcmp(first, moment) != 0)
            return fail(error,
                        "the members' checkpoints %s were not taken together; use one that was "
                        "taken of the group",
                        tag);
    }
    return true;
}

static bool roll_back(const struct gathered *member, const char *tag, struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    const struct snapshot *snapshot = &member->snapshot;
    const int parts[] = {snapshot->parts[PART_MACHINE], snapshot->parts[PART_SCRATCH]};
    json_t *fields = json_pack("{ss ss}", "tag", tag, "audit_hash", snapshot->audit_hash.hex);
    json_auto_t *answer = control_request(&connection, member->name, "rollback", fields, parts,
                                          COUNT_OF(parts), error)
                              ? control_check(connection_await(&connection), member->name, error)
                              : NULL;
    return answer;
}

/* While one is put back, the later ones are paused, so it hears nothing from their future. */
bool gathering_roll_back(const struct gathering *gathering, const char *tag, struct error *error)
{
    bool is_back = tell_each(gathering, gathering->count, "pause", error);
    for (size_t i = 0; is_back && i < gathering->count; i++)
        is_back = roll_back(&gathering->members[i], tag, error);
    if (!is_back)
        tell_each(gathering, gathering->count, "resume", &(struct error){0});
    return is_back;
}
