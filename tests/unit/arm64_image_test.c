#include "jailed/monitor/arm64/image.h"

#include <string.h>

#include "lib/base/descriptor.h"
#include "support.h"

enum { MEMORY_SIZE = 0x10000, BASE = 0x1000 };

static const struct image_file {
    uint64_t code, text_offset, size, flags, reserved[3];
    char magic[8];
    char rest[8];
} good = {.text_offset = 0x800, .size = 0x2000, .magic = "ARM\x64", .rest = "kernel!"};

static uint8_t ram[MEMORY_SIZE];
static struct loaded_kernel kernel;
static struct error error;

static bool load(const struct image_file *content)
{
    struct guest_memory memory = {
        {{.size = MEMORY_SIZE, .host = ram, .access = GUEST_WRITE}}, 1, 4096};
    AUTO_CLOSE int file = memory_file(content, sizeof *content);
    return load_image(&memory, file, GUEST_ADDRESS(BASE), &kernel, &error);
}

Test(arm64_image, goes_at_its_own_offset_and_gets_the_room_that_it_asks_for)
{
    cr_assert(load(&good) && kernel.entry.value == 0x1800 && kernel.end.value == 0x3800);
    cr_assert(memcmp(ram + 0x1800, &good, sizeof good) == 0);
}

Test(arm64_image, what_follows_it_in_its_file_is_left_out)
{
    struct image_file signed_file = good;
    signed_file.size = offsetof(struct image_file, rest);
    cr_assert(load(&signed_file) && ram[kernel.end.value] == 0);
}

Test(arm64_image, a_bad_header_is_refused_with_its_fault)
{
    static const struct {
        size_t offset;
        uint64_t value;
        const char *words;
    } faults[] = {
        {offsetof(struct image_file, magic), 0, "not an arm64 Image"},
        {offsetof(struct image_file, flags), 1, "big-endian"},
        {offsetof(struct image_file, size), 0, "malformed"},
        {offsetof(struct image_file, size), MEMORY_SIZE, "does not fit"},
        {offsetof(struct image_file, size), UINT64_MAX, "does not fit"},
        {offsetof(struct image_file, text_offset), 2, "malformed"},
        {offsetof(struct image_file, text_offset), -(uint64_t)BASE, "malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct image_file bad = good;
        memcpy((char *)&bad + faults[i].offset, &faults[i].value, sizeof faults[i].value);
        cr_assert(!load(&bad) && strstr(error.message, faults[i].words), "%zu: %s", i,
                  error.message);
    }
}
