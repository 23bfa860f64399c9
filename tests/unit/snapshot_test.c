#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/snapshot/file.h"
#include "host/snapshot/reading.h"
#include "lib/base/descriptor.h"
#include "lib/policy/policy.h"
#include "lib/protocol/machine.h"
#include "lib/protocol/sparse.h"
#include "support.h"

static void enter_home(void)
{
    enter_scratch_folder();
    setenv("CORDON_HOME", "home", true);
}

TestSuite(snapshot, .init = enter_home, .fini = leave_scratch_folder);

struct memory_stream {
    struct byte_stream stream;
    struct buffer bytes;
};

static bool put(struct byte_stream *stream, void *bytes, size_t size)
{
    buffer_add(&((struct memory_stream *)stream)->bytes, bytes, size);
    return true;
}

static bool get(struct byte_stream *stream, void *bytes, size_t size)
{
    struct buffer *from = &((struct memory_stream *)stream)->bytes;
    errno = ENODATA;
    if (size > from->length)
        return false;
    memcpy(bytes, buffer_bytes(from), size);
    buffer_consume(from, size);
    return true;
}

static void assert_holds(int file, const uint8_t *expected, size_t size)
{
    AUTO_FREE uint8_t *found = heap_zeroed(size + 1);
    cr_assert(pread(file, found, size + 1, 0) == (ssize_t)size &&
              memcmp(found, expected, size) == 0);
}

Test(sparse, any_file_comes_through_a_stream_or_a_copy_without_its_zeros)
{
    for (int round = 0; round < 100; round++) {
        size_t size = 1 + random_below(round % 2 ? 20000 : 900000), marks = random_below(6);
        AUTO_FREE uint8_t *content = heap_zeroed(size);
        for (size_t i = 0; i < marks; i++)
            content[i ? random_below(size) : size - 1] = 1;
        if (round % 10 == 0)
            memset(content, 7, size);
        AUTO_CLOSE int from = memory_file(content, size);
        AUTO_CLOSE int streamed = memory_file("", 0);
        AUTO_CLOSE int copied = memory_file("", 0);
        struct memory_stream stream = {{put}, {0}};
        AUTO_MOSAIC struct mosaic pieces = {0};
        cr_assert(mosaic_open(&pieces, from) && sparse_put_file(&stream.stream, &pieces));
        cr_assert(round % 10 == 0 || stream.bytes.length <= marks * (4096 + 16) + 16);
        stream.stream.transfer = get;
        cr_assert(sparse_get_file(&stream.stream, streamed, size, NULL) &&
                  sparse_copy(from, copied));
        assert_holds(streamed, content, size);
        assert_holds(copied, content, size);
        buffer_free(&stream.bytes);
    }
}

Test(sparse, a_run_that_is_outside_the_file_too_long_or_out_of_order_is_refused)
{
    enum { SIZE = 1 << 20 };
    static const uint64_t runs[][2] = {
        {SIZE, 1}, {SIZE - 1, 2}, {UINT64_MAX, 2}, {8, SPARSE_RUN_MAX + 1}, {7, 1}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct memory_stream stream = {{get}, {0}};
        const uint64_t words[] = {0, 8, 42, runs[i][0], runs[i][1]};
        AUTO_CLOSE int file = memory_file("", 0);
        buffer_add(&stream.bytes, words, sizeof words);
        cr_assert(!sparse_get_file(&stream.stream, file, SIZE, NULL) && errno == EPROTO, "case %zu",
                  i);
        buffer_free(&stream.bytes);
    }
}

Test(sparse, a_file_that_cannot_be_written_still_takes_the_whole_stream)
{
    struct memory_stream stream = {{get}, {0}};
    const uint64_t words[] = {0, 8, 42, 64, 8, 43, 0, 0};
    buffer_add(&stream.bytes, words, sizeof words);
    AUTO_CLOSE int file = memfd_create("sealed", MFD_ALLOW_SEALING);
    cr_assert(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE) == 0);
    cr_assert(!sparse_get_file(&stream.stream, file, 100, NULL) && errno == EPERM &&
              stream.bytes.length == 0);
    buffer_free(&stream.bytes);
}

static int part(uint64_t size, const char *text)
{
    int file = memory_file(text, strlen(text));
    cr_assert(ftruncate(file, (off_t)size) == 0);
    return file;
}

/* Its parts' data lies in pages that are cut short, which keeps the file small. */
static void write_example(struct buffer *bytes, uint64_t memory)
{
    struct extent extent = {"file", 0644, 4096, 5};
    struct packed_input input = {
        .name = "repo", .path = "/work", .map = {&extent, 1}, .digest = digest_of("i", 1)};
    struct snapshot snapshot = {
        .run_id = "run",
        .audit_hash = digest_of("a", 1),
        .cpus = 2,
        .memory = memory,
        .disk = POLICY_DISK_MIN,
        .kernel_digest = digest_of("k", 1),
        .image_name = "example.test/image",
        .image = {.digest = digest_of("image", 5),
                  .environment = {(char *[]){"A=1"}, 1},
                  .user = "dev"},
        .inputs = &input,
        .input_count = 1,
        .parts = {part(memory + FROZEN_STATE_SIZE, ""), part(POLICY_DISK_MIN, ""),
                  part(6, "inputs"), part(5, "image"), -1},
    };
    struct digest digest;
    AUTO_CLOSE int file = memory_file("", 0);
    cr_assert(snapshot_write(&snapshot, file, &digest) && lseek(file, 0, SEEK_SET) == 0 &&
              read_to_end(file, 1 << 20, bytes));
    cr_assert_str_eq(digest.hex, digest_of(buffer_bytes(bytes), bytes->length).hex);
    for (size_t i = 0; i < PART_COUNT; i++)
        close(snapshot.parts[i]);
}

static struct error error;

static bool read_bytes(struct snapshot *snapshot, const void *bytes, size_t size)
{
    AUTO_CLOSE int file = memory_file(bytes, size);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", file);
    return snapshot_read(snapshot, path, (struct waivers){0}, &error);
}

static bool opens(const void *bytes, size_t size)
{
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    return read_bytes(&snapshot, bytes, size);
}

Test(snapshot, comes_back_as_it_was_written_in_files_that_cannot_be_changed)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    write_example(&bytes, POLICY_MEMORY_MIN);
    cr_assert(read_bytes(&snapshot, buffer_bytes(&bytes), bytes.length), "%s", error.message);
    cr_assert(snapshot.cpus == 2 && !snapshot.image.folder &&
              snapshot.inputs[0].map.extents[0].offset == 4096);
    cr_assert_str_eq(snapshot.image.user, "dev");
    cr_assert_str_eq(snapshot.image.environment.items[0], "A=1");
    assert_holds(snapshot.parts[PART_INPUTS], (const uint8_t *)"inputs", 6);
    assert_holds(snapshot.parts[PART_IMAGE], (const uint8_t *)"image", 5);
    for (size_t i = 0; i < PART_MODULES; i++)
        cr_assert((fcntl(snapshot.parts[i], F_GETFL) & O_ACCMODE) == O_RDONLY);
}

Test(snapshot, is_refused_if_any_byte_is_changed_missing_or_added)
{
    AUTO_BUFFER struct buffer bytes = {0};
    write_example(&bytes, POLICY_MEMORY_MIN);
    cr_assert(!opens(buffer_text(&bytes), bytes.length + 1));
    for (size_t at = 0; at < bytes.length; at++) {
        uint8_t flip = (uint8_t)(1 + random_below(255));
        cr_assert(!opens(buffer_bytes(&bytes), at), "cut at %zu", at);
        buffer_bytes(&bytes)[at] ^= flip;
        cr_assert(!opens(buffer_bytes(&bytes), bytes.length), "changed at %zu", at);
        buffer_bytes(&bytes)[at] ^= flip;
    }
}

Test(snapshot, cannot_have_more_memory_than_a_policy)
{
    AUTO_BUFFER struct buffer bytes = {0};
    write_example(&bytes, POLICY_MEMORY_MAX + MIB);
    cr_assert(!opens(buffer_bytes(&bytes), bytes.length));
    assert_contains(error.message, "a machine that no policy could have");
}
