/* The layouts are those of Linux's Documentation/arch/{x86/boot,arm64/booting}.rst, and of
 * zboot-header.S. A bzImage is opened only to be looked into: it boots as it is, since its own
 * decompressor is what randomises the kernel's addresses. */
#include "jailed/kernel/format.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/kernel/packing.h"

#define KINDS "give a vmlinuz, a vmlinux or an Image"

enum { IMAGE_MAGIC_AT = 56, SETUP_MAGIC_AT = 0x202, SEGMENTS_MAX = 32 };

struct cursor file_part(struct cursor file, uint64_t offset, uint64_t size)
{
    cursor_part(&file, offset);
    struct cursor part = cursor_part(&file, size);
    return file.failed ? (struct cursor){.bytes = (const uint8_t *)"", .failed = true} : part;
}

static uint32_t number_at(struct cursor file, size_t offset)
{
    struct cursor field = file_part(file, offset, sizeof(uint32_t));
    return cursor_u32(&field);
}

static bool has_at(struct cursor file, size_t offset, const char *magic)
{
    struct cursor field = file_part(file, offset, strlen(magic));
    return !field.failed && memcmp(field.bytes, magic, field.left) == 0;
}

static struct cursor content_of(const struct buffer *buffer)
{
    return cursor_over(buffer_bytes(buffer), buffer->length);
}

static const char *machine_name(uint16_t machine)
{
    static const char *const names[] = {
        [EM_386] = "32-bit x86", [EM_X86_64] = "x86-64", [EM_ARM] = "32-bit Arm",
        [EM_AARCH64] = "arm64",  [EM_RISCV] = "RISC-V",  [EM_PPC64] = "PowerPC"};
    return machine < COUNT_OF(names) && names[machine] ? names[machine] : "another architecture";
}

static uint16_t machine_of(struct cursor file)
{
    enum { EXTENDED_FLAGS_AT = 0x236, IS_64_BIT = 1, ZIMAGE_MAGIC_AT = 0x24 };
    if (has_at(file, 0, ELFMAG))
        return (uint16_t)number_at(file, offsetof(Elf64_Ehdr, e_machine));
    if (has_at(file, SETUP_MAGIC_AT, "HdrS"))
        return number_at(file, EXTENDED_FLAGS_AT) & IS_64_BIT ? EM_X86_64 : EM_386;
    return has_at(file, IMAGE_MAGIC_AT, "ARM\x64")       ? EM_AARCH64
           : has_at(file, IMAGE_MAGIC_AT, "RSC\x05")     ? EM_RISCV
           : has_at(file, ZIMAGE_MAGIC_AT, "\x18(o\x01") ? EM_ARM
                                                         : EM_NONE;
}

static bool is_no_kernel(struct cursor file, struct error *error)
{
    if (has_at(file, 0, "!<arch>") || has_at(file, 0, "\xed\xab\xee\xdb"))
        return fail(error, "it is a package; unpack it, and give the vmlinuz that is inside");
    if (has_at(file, 0, "MZ"))
        return fail(error, "it is an EFI program; if that is a unified kernel image, give its "
                           ".linux section");
    return fail(error, "it is not an ELF file, a bzImage or an arm64 Image; " KINDS);
}

static bool unwrap(struct kernel_file *kernel, size_t limit, struct error *error)
{
    enum { ZBOOT_OFFSET_AT = 8, ZBOOT_SIZE_AT = 12 };
    struct cursor file = kernel->bootable;
    if (has_at(file, 0, "MZ") && has_at(file, 4, "zimg")) {
        /* The stated size leaves out four bytes that, for gzip, are a part of the stream. */
        file = file_part(file, number_at(file, ZBOOT_OFFSET_AT),
                         number_at(file, ZBOOT_SIZE_AT) + sizeof(uint32_t));
        if (file.failed)
            return fail(error, "it is cut short; get another copy");
    } else if (!is_packed(file)) {
        return true;
    }
    if (!unpack(file, limit, &kernel->unwrapped, error))
        return false;
    kernel->bootable = content_of(&kernel->unwrapped);
    return true;
}

static bool open_bzimage(struct kernel_file *kernel, size_t limit, struct error *error)
{
    enum { SECTORS_AT = 0x1f1, SIZE_AT = 0x1f4, PAYLOAD_AT = 0x248, PAYLOAD_SIZE_AT = 0x24c };
    enum { SECTOR = 512, PARAGRAPH = 16 };
    struct cursor file = kernel->bootable;
    uint64_t start = ((number_at(file, SECTORS_AT) & UINT8_MAX) + UINT64_C(1)) * SECTOR;
    struct cursor payload =
        file_part(file, start + number_at(file, PAYLOAD_AT), number_at(file, PAYLOAD_SIZE_AT));
    if (payload.failed ||
        start + (uint64_t)number_at(file, SIZE_AT) * PARAGRAPH >= file.left + PARAGRAPH)
        return fail(error, "it is cut short; get another copy");
    if (!unpack(payload, limit, &kernel->derived, error))
        return false;
    kernel->code = content_of(&kernel->derived);
    return true;
}

/* From the banner that /proc/version shows. */
static void find_release(struct cursor code, struct kernel_facts *facts)
{
    static const char lead[] = "Linux version ";
    for (const uint8_t *at; (at = memmem(code.bytes, code.left, lead, strlen(lead)));) {
        cursor_part(&code, (size_t)(at - code.bytes) + strlen(lead));
        size_t length = 0, most = MIN(code.left, sizeof facts->release);
        while (length < most && isgraph(code.bytes[length]) && code.bytes[length] != '/')
            length++;
        if (length < most && isdigit(code.bytes[0]) && code.bytes[length] == ' ') {
            memcpy(facts->release, code.bytes, length);
            return;
        }
    }
}

/* An arm64 vmlinux has no physical addresses. Its segments, laid out in order, are its Image. */
static bool flatten(struct kernel_file *kernel, const Elf64_Phdr *segments, size_t count,
                    size_t limit, struct error *error)
{
    struct buffer *image = &kernel->derived;
    const Elf64_Phdr *first = NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || segment->p_filesz == 0)
            continue;
        first = first ?: segment;
        uint64_t at = segment->p_paddr - first->p_paddr;
        if (at < image->length || at > limit || segment->p_filesz > limit - at)
            return fail(error, "it has a malformed segment; give its Image");
        size_t gap = at - image->length;
        memset(buffer_reserve(image, gap + 1), 0, gap);
        image->length = at;
        buffer_add(image, kernel->code.bytes + segment->p_offset, segment->p_filesz);
    }
    kernel->bootable = content_of(image);
    return has_at(kernel->bootable, IMAGE_MAGIC_AT, "ARM\x64") ||
           fail(error, "it does not begin as an Image does; give its Image");
}

static bool open_elf(struct kernel_file *kernel, bool is_arm64_linux, size_t limit,
                     struct error *error)
{
    Elf64_Ehdr header = {0};
    Elf64_Phdr segments[SEGMENTS_MAX];
    struct cursor file = kernel->code, head = file;
    cursor_copy(&head, &header, sizeof header);
    struct cursor table = file_part(file, header.e_phoff, header.e_phnum * sizeof *segments);
    if (head.failed || table.failed || header.e_phnum > SEGMENTS_MAX)
        return fail(error, "it is damaged or cut short; get another copy");
    cursor_copy(&table, segments, table.left);
    bool is_program = header.e_type != ET_EXEC && !is_arm64_linux;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        is_program |= segment->p_type == PT_INTERP || segment->p_type == PT_TLS;
        if (segment->p_type == PT_LOAD &&
            file_part(file, segment->p_offset, segment->p_filesz).failed)
            return fail(error, "it is cut short; get another copy");
    }
    if (is_program)
        return fail(error, "it is a program or a library; " KINDS);
    return !is_arm64_linux || flatten(kernel, segments, header.e_phnum, limit, error);
}

bool kernel_file_read(struct kernel_file *kernel, struct cursor file, uint16_t machine,
                      size_t limit, struct kernel_facts *facts, struct error *error)
{
    *kernel = (struct kernel_file){.bootable = file};
    *facts = (struct kernel_facts){0};
    if (!unwrap(kernel, limit, error))
        return false;
    kernel->code = kernel->bootable;
    uint16_t found = machine_of(kernel->code);
    if (found == EM_NONE)
        return is_no_kernel(kernel->code, error);
    if (found != machine)
        return fail(error, "it is for %s, and this host is %s; give a kernel for %s",
                    machine_name(found), machine_name(machine), machine_name(machine));

    bool is_elf = has_at(kernel->code, 0, ELFMAG);
    if (!is_elf && machine == EM_X86_64 && !open_bzimage(kernel, limit, error))
        return false;
    find_release(kernel->code, facts);
    if (is_elf && !open_elf(kernel, machine == EM_AARCH64 && *facts->release, limit, error))
        return false;
    facts->is_unpacked = kernel->bootable.bytes != file.bytes;
    return true;
}

void kernel_file_free(struct kernel_file *kernel)
{
    buffer_free(&kernel->unwrapped);
    buffer_free(&kernel->derived);
}
