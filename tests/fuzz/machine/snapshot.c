#include <unistd.h>

#include "../policy_text.h"
#include "host/sandbox/history.h"
#include "host/sandbox/sandbox.h"
#include "host/snapshot/reading.h"
#include "jailed/restore/unpacking.h"
#include "lib/base/descriptor.h"
#include "machine.h"

static const char policy_text[] =
    "[egress a]\nhost = a.test\nsend = 1M\n[egress b]\nhost = b.test\nstart = closed\n"
    "[input repo]\nfrom = /a\npath = /a\n[canary c]\npath = /c\n"
    "[tripwire t]\nwhen = read:repo\ncount = 2\ndo = close:a\n"
    "[tripwire u]\nwhen = denied\ncount = 3\ndo = kill\n";

/* The history comes apart from the description, as a line, so that it can change in length. */
static void draw_file(struct cursor input, struct buffer *file)
{
    AUTO_BUFFER struct buffer description = {0};
    uint16_t flipped = draw_u16(&input), cut = draw_u8(&input);
    uint8_t format = draw_u8(&input);
    struct cursor history = draw_line(&input), sizes = draw_piece(&input);
    struct cursor fields = draw_piece(&input), later_fields = draw_piece(&input);
    AUTO_FREE char *text = heap_format("%.*s", (int)history.left, history.bytes);
    buffer_add(&description, fields.bytes, fields.left);
    buffer_put_string(&description, text);
    buffer_add(&description, later_fields.bytes, later_fields.left);

    buffer_add_text(file, "cordon snapshot\n");
    buffer_put_u32(file, format);
    buffer_put_u32(file, (uint32_t)description.length);
    buffer_add(file, sizes.bytes, sizes.left);
    buffer_add(file, buffer_bytes(&description), description.length);
    buffer_add(file, input.bytes, input.left);
    buffer_add_text(file, digest_of(buffer_bytes(file), file->length).hex);
    if (flipped)
        buffer_bytes(file)[flipped % file->length] ^= 0x80;
    file->length -= MIN(cut, file->length);
}

static void judge_history(struct snapshot *snapshot)
{
    static struct policy policy;
    struct error error;
    if (!policy.image)
        PROPERTY(policy_from(cursor_over(policy_text, strlen(policy_text)), &policy, &error),
                 error.message);
    struct rule_state rules[] = {{.sent = 7}, {.closed = true}};
    history_narrow_rules(snapshot->history, &policy.network, rules);
    PROPERTY(rules[0].sent >= 7 && rules[1].closed, "a history only takes away");

    struct sandbox_plan plan = {.policy = &policy,
                                .inputs = snapshot->inputs,
                                .input_count = snapshot->input_count,
                                .origin.history = snapshot->history,
                                .lineage = json_null(),
                                .audit = audit_log_new(),
                                .gateway = NO_GATEWAY_PARTS};
    unlink("audit");
    INVARIANT(audit_log_open(&plan.audit, "audit", &error));
    struct sandbox *sandbox = sandbox_open(&plan, NULL);
    json_decref(history_of(sandbox_tripwires(sandbox)));
    sandbox_close(sandbox);
}

/* What cordon-restore hands on is read once more outside the jail. */
static void judge_description(const struct snapshot *snapshot)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    AUTO_SNAPSHOT struct snapshot again = NO_SNAPSHOT;
    snapshot_encode(snapshot, &first);
    AUTO_CLOSE int file = file_holding(cursor_of(&first));
    PROPERTY(snapshot_read_description(&again, file), "the host can read what the helper has");
    snapshot_encode(&again, &second);
    PROPERTY(first.length == second.length &&
                 memcmp(buffer_bytes(&first), buffer_bytes(&second), first.length) == 0,
             "and reads the same");
}

static bool unpack(struct unpacking *unpacking, int file)
{
    struct error error;
    if (!unpacking_read_head(unpacking, file, &error))
        return false;
    for (size_t i = 0; i < PART_COUNT; i++)
        unpacking->snapshot.parts[i] = file_holding(cursor_over("", 0));
    return unpacking_read_parts(unpacking, unpacking->snapshot.parts, &error);
}

void snapshot_try(struct cursor input)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct unpacking unpacking;
    bool is_damaged = input.left < 3 || input.bytes[0] || input.bytes[1] || input.bytes[2];
    draw_file(input, &bytes);
    AUTO_CLOSE int file = file_holding(cursor_of(&bytes));
    bool is_accepted = unpack(&unpacking, file);
    AUTO_SNAPSHOT struct snapshot snapshot = unpacking.snapshot;
    if (!is_accepted)
        return;
    MILESTONE("a snapshot is accepted");
    PROPERTY(!is_damaged, "a snapshot that was changed or cut is refused");
    PROPERTY((uint64_t)lseek(snapshot.parts[PART_MACHINE], 0, SEEK_END) ==
                     snapshot.memory + FROZEN_STATE_SIZE &&
                 (uint64_t)lseek(snapshot.parts[PART_SCRATCH], 0, SEEK_END) == snapshot.disk,
             "its parts have the sizes that it states");
    if (snapshot_has_part(&snapshot, PART_MODULES))
        MILESTONE("one with modules is accepted");
    judge_description(&snapshot);
    judge_history(&snapshot);
}
