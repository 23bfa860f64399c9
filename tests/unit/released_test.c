/* The header of a snapshot that a release wrote, against that sandbox's audit log. */
#include <fcntl.h>
#include <glob.h>

#include "host/snapshot/reading.h"
#include "lib/base/descriptor.h"
#include "lib/policy/units.h"
#include "support.h"

#define SAMPLES "tests/formats/0.1.0/"

static struct buffer file, audit_log;

static void add_sample(struct buffer *bytes, const char *pattern)
{
    glob_t found;
    AUTO_BUFFER struct buffer content = {0};
    cr_assert(glob(pattern, 0, NULL, &found) == 0, "no %s; run this from the checkout", pattern);
    cr_assert(read_file(AT_FDCWD, found.gl_pathv[0], MIB, &content));
    buffer_add(bytes, buffer_bytes(&content), content.length);
    globfree(&found);
}

/* The sample has no parts, as they hold Linux. Here the first three are all zeros. */
static void complete_the_sample(void)
{
    add_sample(&audit_log, SAMPLES "audit.jsonl");
    add_sample(&file, SAMPLES "snapshot.head");
    for (size_t i = 0; i < PART_IMAGE; i++)
        buffer_add(&file, (uint64_t[2]){0}, sizeof(uint64_t[2]));
    add_sample(&file, SAMPLES "images/blobs/*");
    struct digest check = digest_of(buffer_bytes(&file), file.length);
    buffer_add(&file, check.hex, strlen(check.hex));
    enter_scratch_folder();
    setenv("CORDON_HOME", "home", true);
}

TestSuite(released, .init = complete_the_sample, .fini = leave_scratch_folder);

static void assert_logged(const char *key, const char *value)
{
    AUTO_FREE char *field = heap_format("\"%s\":\"%s\"", key, value);
    cr_assert(strstr(buffer_text(&audit_log), field), "the audit log has no %s", field);
}

static void assert_list(const struct string_list *list, const char *first, const char *second)
{
    cr_assert(list->count == (second ? 2 : 1));
    cr_assert_str_eq(list->items[0], first);
    cr_assert(!second || strcmp(list->items[1], second) == 0);
}

static void check_image(const struct image *image)
{
    assert_logged("sha256", image->digest.hex);
    assert_logged("source", image->source);
    assert_list(&image->environment, "PATH=/bin", "SAMPLE=1");
    assert_list(&image->entrypoint, "/bin/sh", "-c");
    assert_list(&image->command, "cat motd", NULL);
    cr_assert_str_eq(image->user, "1000:1000");
    cr_assert_str_eq(image->folder, "/etc");
}

static void check_inputs(const struct packed_input *inputs)
{
    cr_assert_str_eq(inputs[0].name, "tools");
    cr_assert_str_eq(inputs[1].name, "repo");
    cr_assert_str_eq(inputs[1].path, "/work");
    assert_logged("sha256", inputs[1].digest.hex);
    const struct extent *program = extent_map_find(&inputs[1].map, "main.py");
    cr_assert(inputs[1].bytes == 21 && inputs[1].map.count == 2 && program);
    cr_assert(program->size == 15 && program->mode == 0100644);
    cr_assert(program->offset == extent_map_find(&inputs[1].map, "NOTES")->offset + 4096);
    cr_assert_str_eq(inputs[2].name, "canary:answers");
    cr_assert_str_eq(inputs[2].path, "/srv/answers.json");
}

Test(released, a_snapshots_header_is_read_whole)
{
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    AUTO_CLOSE int fd = memory_file(buffer_bytes(&file), file.length);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    struct error error;
    cr_assert(snapshot_read(&snapshot, path, (struct waivers){0}, &error), "%s", error.message);

    assert_logged("run", snapshot.run_id);
    assert_logged("hash", snapshot.audit_hash.hex);
    assert_logged("release", snapshot.kernel_release);
    assert_logged("sha256", snapshot.kernel_digest.hex);
    cr_assert(snapshot.cpus == 1 && snapshot.memory == 96 * MIB && snapshot.disk == 32 * MIB);
    cr_assert(snapshot.has_network && !snapshot.is_as_is && snapshot.input_count == 3);
    cr_assert_str_eq(snapshot.image_name, "sample:1");
    check_image(&snapshot.image);
    check_inputs(snapshot.inputs);
    const json_t *rule = json_object_get(json_object_get(snapshot.history, "rules"), "notes");
    cr_assert(json_is_true(json_object_get(rule, "sealed")));
    cr_assert(json_integer_value(json_object_get(rule, "sent")) > 0);
}
