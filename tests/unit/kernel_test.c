/* tests/kernels tries the helper as a whole. This has what it cannot reach on every host. */
#include <elf.h>
#include <zlib.h>

#include "jailed/kernel/format.h"
#include "jailed/kernel/packing.h"
#include "support.h"

enum { LIMIT = 1 << 20 };

static const struct image {
    char code[56], magic[8], banner[32];
} image = {"code", "ARM\x64", "Linux version 6.1.0-arm64 (a@b)"};

static struct error error;
static struct kernel_facts facts;

static void add_gzip(struct buffer *to, const void *bytes, size_t size)
{
    z_stream stream = {.next_in = (void *)bytes,
                       .avail_in = (uInt)size,
                       .next_out = buffer_reserve(to, LIMIT),
                       .avail_out = LIMIT};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    cr_assert(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    to->length += stream.total_out;
    deflateEnd(&stream);
}

static void assert_boots_the_image(const void *bytes, size_t size, bool is_unpacked)
{
    AUTO_KERNEL_FILE struct kernel_file kernel;
    cr_assert(
        kernel_file_read(&kernel, cursor_over(bytes, size), EM_AARCH64, LIMIT, &facts, &error),
        "%s", error.message);
    cr_assert(kernel.bootable.left == sizeof image && facts.is_unpacked == is_unpacked);
    cr_assert(memcmp(kernel.bootable.bytes, &image, sizeof image) == 0);
    cr_assert_str_eq(facts.release, "6.1.0-arm64");
}

Test(kernel, an_arm64_image_may_be_bare_or_gzipped_or_in_zboot)
{
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_BUFFER struct buffer zboot = {0};
    assert_boots_the_image(&image, sizeof image, false);
    add_gzip(&packed, &image, sizeof image);
    assert_boots_the_image(buffer_bytes(&packed), packed.length, true);

    buffer_add(&zboot, "MZ\0\0zimg", 8);
    buffer_put_u32(&zboot, 16);
    buffer_put_u32(&zboot, (uint32_t)packed.length - 4);
    buffer_add(&zboot, buffer_bytes(&packed), packed.length);
    assert_boots_the_image(buffer_bytes(&zboot), zboot.length, true);
}

static struct vmlinux {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    struct image image;
} make_vmlinux(void)
{
    const uint64_t base = 0xffff800080000000, at = offsetof(struct vmlinux, image);
    return (struct vmlinux){{.e_ident = ELFMAG,
                             .e_type = ET_DYN,
                             .e_machine = EM_AARCH64,
                             .e_phoff = sizeof(Elf64_Ehdr),
                             .e_phnum = 2},
                            {{PT_LOAD, .p_offset = at, .p_paddr = base, .p_filesz = 4},
                             {PT_LOAD, .p_offset = at + 56, .p_paddr = base + 56, .p_filesz = 40}},
                            image};
}

Test(kernel, an_arm64_vmlinux_becomes_its_image)
{
    struct vmlinux vmlinux = make_vmlinux();
    assert_boots_the_image(&vmlinux, sizeof vmlinux, true);
}

static void assert_refused(const struct vmlinux *vmlinux, const char *words)
{
    AUTO_KERNEL_FILE struct kernel_file kernel;
    cr_assert(!kernel_file_read(&kernel, cursor_over(vmlinux, sizeof *vmlinux), EM_AARCH64, LIMIT,
                                &facts, &error));
    assert_contains(error.message, words);
}

Test(kernel, an_arm64_vmlinux_that_makes_no_image_is_refused)
{
    struct vmlinux overlapping = make_vmlinux(), unmarked = make_vmlinux();
    overlapping.segments[1].p_paddr = overlapping.segments[0].p_paddr + 1;
    assert_refused(&overlapping, "malformed segment");
    unmarked.image.magic[0] = 0;
    assert_refused(&unmarked, "does not begin as an Image does");
}

Test(kernel, a_damaged_vmlinux_never_grows_past_the_limit)
{
    int refused = 0;
    for (int round = 0; round < 5000; round++) {
        struct vmlinux damaged = make_vmlinux();
        ((uint8_t *)&damaged)[random_below(offsetof(struct vmlinux, image))] ^=
            (uint8_t)random_below(256);
        AUTO_KERNEL_FILE struct kernel_file kernel;
        refused += !kernel_file_read(&kernel, cursor_over(&damaged, sizeof damaged), EM_AARCH64,
                                     4096, &facts, &error);
        if (kernel.derived.length > 4096)
            cr_assert_fail("round %d grew", round);
    }
    cr_assert(refused > 1000);
}

Test(kernel, unpacking_stops_soon_after_its_limit)
{
    static const uint8_t zeros[16 * LIMIT];
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_BUFFER struct buffer content = {0};
    add_gzip(&packed, zeros, sizeof zeros);
    cr_assert(!unpack(cursor_over(buffer_bytes(&packed), packed.length), LIMIT, &content, &error));
    assert_contains(error.message, "more than 1M");
    cr_assert(content.length < 2 * (size_t)LIMIT);
}
