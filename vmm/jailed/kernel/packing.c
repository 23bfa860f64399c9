#include "jailed/kernel/packing.h"

#define ZLIB_CONST
#include <lz4.h>
#include <lzma.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/base/text.h"

enum { STEP = 256 << 10, WINDOW_MAX = 256 << 20 };

/* Each says whether it reached the stream's end, and gives up once it is past the limit. */
typedef bool unpacker(struct cursor packed, size_t limit, struct buffer *content);

static bool unpack_gzip(struct cursor packed, size_t limit, struct buffer *content)
{
    enum { GZIP_ONLY = 16 };
    z_stream stream = {.next_in = packed.bytes, .avail_in = (uInt)MIN(packed.left, UINT32_MAX)};
    int result = inflateInit2(&stream, GZIP_ONLY + MAX_WBITS);
    while (result == Z_OK && content->length <= limit) {
        stream.next_out = buffer_reserve(content, STEP);
        stream.avail_out = STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        content->length += STEP - stream.avail_out;
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END;
}

static bool unpack_lzma(struct cursor packed, size_t limit, struct buffer *content)
{
    lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.left};
    lzma_ret result = lzma_auto_decoder(&stream, WINDOW_MAX, 0);
    while (result == LZMA_OK && content->length <= limit) {
        stream.next_out = buffer_reserve(content, STEP);
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        content->length += STEP - stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

static bool unpack_zstd(struct cursor packed, size_t limit, struct buffer *content)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = {packed.bytes, packed.left, 0};
    size_t result = 1;
    for (bool more = context; more && content->length <= limit;) {
        ZSTD_outBuffer output = {buffer_reserve(content, STEP), STEP, 0};
        result = ZSTD_decompressStream(context, &output, &input);
        content->length += output.pos;
        more = result != 0 && !ZSTD_isError(result) && (output.pos > 0 || input.pos < input.size);
    }
    ZSTD_freeDCtx(context);
    return result == 0;
}

/* LZ4's legacy frame has no end mark. Linux's build puts the content's size after it. */
static bool unpack_lz4(struct cursor packed, size_t limit, struct buffer *content)
{
    enum { BLOCK = 8 << 20 };
    cursor_u32(&packed);
    while (packed.left > sizeof(uint32_t) && content->length <= limit) {
        struct cursor block = cursor_part(&packed, cursor_u32(&packed));
        if (packed.failed || block.left > LZ4_COMPRESSBOUND(BLOCK))
            return false;
        int size =
            LZ4_decompress_safe((const char *)block.bytes, (char *)buffer_reserve(content, BLOCK),
                                (int)block.left, BLOCK);
        if (size < 0)
            return false;
        content->length += (size_t)size;
    }
    return true;
}

static const struct packing {
    const char *name;
    const char *magic;
    size_t magic_size;
    unpacker *unpack;
} packings[] = {
    {"gzip", "\037\213", 2, unpack_gzip}, {"xz", "\3757zXZ", 6, unpack_lzma},
    {"LZMA", "]\0", 3, unpack_lzma},      {"zstd", "(\265/\375", 4, unpack_zstd},
    {"LZ4", "\002!L\030", 4, unpack_lz4}, {"bzip2", "BZh", 3, NULL},
    {"LZO", "\211LZO", 4, NULL},
};

static const struct packing *packing_of(struct cursor bytes)
{
    for (const struct packing *packing = packings; packing < packings + COUNT_OF(packings);
         packing++)
        if (bytes.left >= packing->magic_size &&
            memcmp(bytes.bytes, packing->magic, packing->magic_size) == 0)
            return packing;
    return NULL;
}

bool is_packed(struct cursor bytes)
{
    return packing_of(bytes);
}

bool unpack(struct cursor packed, size_t limit, struct buffer *content, struct error *error)
{
    const struct packing *packing = packing_of(packed);
    if (!packing || !packing->unpack)
        return fail(error, "it is compressed with %s; use gzip, xz, zstd, LZMA or LZ4",
                    packing ? packing->name : "an unknown method");
    bool whole = packing->unpack(packed, limit, content);
    if (content->length > limit)
        return fail(error, "it unpacks to more than %s; strip its debugging information",
                    size_text(limit).text);
    return whole ||
           fail(error, "its %s data is damaged or cut short; get another copy", packing->name);
}
