/* Reads a snapshot's description, which is not trusted. */
#include "lib/formats/snapshot.h"

#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/formats/json.h"
#include "lib/policy/policy.h"
#include "lib/protocol/machine.h"

/* Room for the number of every file that inputs can hold. */
enum { HISTORY_MAX = 16 * 1024 * 1024 };

static void decode_digest(struct cursor *bytes, struct digest *digest)
{
    const char *text = cursor_string(bytes);
    bytes->failed |= !digest_parse(text, digest);
}

static void decode_image(struct cursor *bytes, struct image *image)
{
    decode_digest(bytes, &image->digest);
    image->source = heap_string(cursor_string(bytes));
    cursor_strings(bytes, &image->environment);
    cursor_strings(bytes, &image->entrypoint);
    cursor_strings(bytes, &image->command);
    image->user = cursor_optional_string(bytes);
    image->folder = cursor_optional_string(bytes);
}

static void decode_input(struct cursor *bytes, struct packed_input *input)
{
    input->name = heap_string(cursor_string(bytes));
    input->path = heap_string(cursor_string(bytes));
    decode_digest(bytes, &input->digest);
    input->bytes = cursor_u64(bytes) & INT64_MAX;
    struct cursor map = cursor_part(bytes, cursor_u64(bytes));
    bytes->failed |= !extent_map_decode(&map, &input->map);
}

static bool is_in_range(uint64_t size, uint64_t least, uint64_t most)
{
    return size >= least && size <= most && size % MIB == 0;
}

bool snapshot_decode(struct cursor *description, struct snapshot *snapshot)
{
    snapshot->run_id = heap_string(cursor_string(description));
    decode_digest(description, &snapshot->audit_hash);
    snapshot->cpus = cursor_u32(description);
    snapshot->memory = cursor_u64(description);
    snapshot->disk = cursor_u64(description);
    snapshot->has_network = cursor_u32(description);
    snapshot->kernel_release = cursor_optional_string(description);
    decode_digest(description, &snapshot->kernel_digest);
    snapshot->image_name = heap_string(cursor_string(description));
    decode_image(description, &snapshot->image);
    uint32_t input_count = cursor_u32(description);
    if (input_count > POLICY_SECTIONS_MAX)
        return false;
    while (snapshot->input_count < input_count)
        decode_input(description, ARRAY_PUSH(snapshot->inputs, snapshot->input_count));
    snapshot->is_as_is = cursor_u32(description);
    const char *history = cursor_string(description);
    snapshot->history = strlen(history) <= HISTORY_MAX ? json_loads(history, 0, NULL) : NULL;
    snapshot->has_users_linux = description->left > 0;
    const char *modules = snapshot->has_users_linux ? cursor_string(description) : "";
    description->failed |= *modules && !digest_parse(modules, &snapshot->modules_digest);
    return snapshot->history && cursor_finished(description) && snapshot->cpus >= 1 &&
           snapshot->cpus <= MACHINE_CPUS_MAX &&
           is_in_range(snapshot->memory, POLICY_MEMORY_MIN, POLICY_MEMORY_MAX) &&
           is_in_range(snapshot->disk, POLICY_DISK_MIN, POLICY_DISK_MAX);
}

bool snapshot_has_part(const struct snapshot *snapshot, enum snapshot_part part)
{
    return part == PART_INPUTS    ? snapshot->input_count > 0
           : part == PART_MODULES ? snapshot->modules_digest.hex[0] != '\0'
                                  : true;
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->run_id);
    free(snapshot->kernel_release);
    free(snapshot->image_name);
    image_close(&snapshot->image);
    for (size_t i = 0; i < snapshot->input_count; i++)
        packed_input_free(&snapshot->inputs[i]);
    free(snapshot->inputs);
    json_decref(snapshot->history);
    for (size_t i = 0; i < PART_COUNT; i++)
        descriptor_close(&snapshot->parts[i]);
    free(snapshot->path);
}
