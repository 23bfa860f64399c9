#include "lib/formats/snapshot.h"

#include "lib/formats/json.h"

static void encode_image(const struct image *image, struct buffer *bytes)
{
    buffer_put_string(bytes, image->digest.hex);
    buffer_put_string(bytes, image->source);
    buffer_put_strings(bytes, &image->environment);
    buffer_put_strings(bytes, &image->entrypoint);
    buffer_put_strings(bytes, &image->command);
    buffer_put_string(bytes, image->user);
    buffer_put_string(bytes, image->folder);
}

static void encode_input(const struct packed_input *input, struct buffer *bytes)
{
    AUTO_BUFFER struct buffer map = {0};
    extent_map_encode(&input->map, &map);
    buffer_put_string(bytes, input->name);
    buffer_put_string(bytes, input->path);
    buffer_put_string(bytes, input->digest.hex);
    buffer_put_u64(bytes, input->bytes);
    buffer_put_u64(bytes, map.length);
    buffer_add(bytes, buffer_bytes(&map), map.length);
}

void snapshot_encode(const struct snapshot *snapshot, struct buffer *description)
{
    buffer_put_string(description, snapshot->run_id);
    buffer_put_string(description, snapshot->audit_hash.hex);
    buffer_put_u32(description, snapshot->cpus);
    buffer_put_u64(description, snapshot->memory);
    buffer_put_u64(description, snapshot->disk);
    buffer_put_u32(description, snapshot->has_network);
    buffer_put_string(description, snapshot->kernel_release);
    buffer_put_string(description, snapshot->kernel_digest.hex);
    buffer_put_string(description, snapshot->image_name);
    encode_image(&snapshot->image, description);
    buffer_put_u32(description, (uint32_t)snapshot->input_count);
    for (size_t i = 0; i < snapshot->input_count; i++)
        encode_input(&snapshot->inputs[i], description);
    AUTO_FREE char *history = snapshot->history ? json_line(snapshot->history) : NULL;
    buffer_put_u32(description, snapshot->is_as_is);
    buffer_put_string(description, history ?: "{}");
    if (snapshot->has_users_linux)
        buffer_put_string(description, snapshot->modules_digest.hex);
}
