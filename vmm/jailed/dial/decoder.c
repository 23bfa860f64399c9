#include "jailed/dial/decoder.h"

#include <brotli/decode.h>
#include <malloc.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>

#include "jailed/dial/room.h"

enum {
    GZIP_OR_ZLIB = 32 + MAX_WBITS,
    ZSTD_WINDOW_BITS = 23, /* RFC 9659 */
};

struct decoder {
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DStream *zstd;
    bool is_at_end;
    bool lacks_room;
    size_t held;
};

struct spans {
    const uint8_t *in;
    size_t in_left;
    uint8_t *out;
    size_t out_left;
};

static void *allocate(void *owner, size_t size)
{
    struct decoder *decoder = owner;
    void *memory = malloc(size);
    if (room_hold(&decoder->held, decoder->held + malloc_usable_size(memory)))
        return memory;
    decoder->lacks_room = true;
    free(memory);
    return NULL;
}

static void release(void *owner, void *memory)
{
    struct decoder *decoder = owner;
    room_hold(&decoder->held, decoder->held - malloc_usable_size(memory));
    free(memory);
}

static void *allocate_several(void *owner, unsigned count, unsigned size)
{
    return allocate(owner, (size_t)count * size);
}

struct decoder *decoder_new(const char *coding)
{
    struct decoder *decoder = heap_zeroed(sizeof *decoder);
    decoder->is_at_end = true;
    decoder->zlib = (z_stream){.zalloc = allocate_several, .zfree = release, .opaque = decoder};
    if (strcasecmp(coding, "br") == 0)
        decoder->brotli = BrotliDecoderCreateInstance(allocate, release, decoder);
    else if (strcasecmp(coding, "zstd") == 0 && (decoder->zstd = ZSTD_createDStream()))
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
    else if (strcasecmp(coding, "gzip") == 0 || strcasecmp(coding, "x-gzip") == 0 ||
             strcasecmp(coding, "deflate") == 0)
        inflateInit2(&decoder->zlib, GZIP_OR_ZLIB);
    if (decoder->brotli || decoder->zstd || decoder->zlib.state || decoder->lacks_room)
        return decoder;
    free(decoder);
    return NULL;
}

static bool run_zlib(struct decoder *decoder, struct spans *spans)
{
    z_stream *stream = &decoder->zlib;
    if (decoder->is_at_end) /* gzip's members may follow one another */
        inflateReset(stream);
    stream->next_in = (uint8_t *)spans->in;
    stream->avail_in = (unsigned)spans->in_left;
    stream->next_out = spans->out;
    stream->avail_out = (unsigned)spans->out_left;
    int result = inflate(stream, Z_SYNC_FLUSH);
    spans->in_left = stream->avail_in;
    spans->out_left = stream->avail_out;
    decoder->is_at_end = result == Z_STREAM_END;
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

static bool run_brotli(struct decoder *decoder, struct spans *spans)
{
    BrotliDecoderResult result = BrotliDecoderDecompressStream(
        decoder->brotli, &spans->in_left, &spans->in, &spans->out_left, &spans->out, NULL);
    decoder->is_at_end = result == BROTLI_DECODER_RESULT_SUCCESS;
    return result != BROTLI_DECODER_RESULT_ERROR && !(decoder->is_at_end && spans->in_left > 0);
}

static bool run_zstd(struct decoder *decoder, struct spans *spans)
{
    ZSTD_inBuffer in = {spans->in, spans->in_left, 0};
    ZSTD_outBuffer out = {spans->out, spans->out_left, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &out, &in);
    spans->in_left -= in.pos;
    spans->out_left -= out.pos;
    decoder->is_at_end = result == 0;
    decoder->lacks_room = !room_hold(&decoder->held, ZSTD_sizeof_DStream(decoder->zstd));
    return !ZSTD_isError(result);
}

const char *decoder_run(struct decoder *decoder, struct buffer *coded, struct buffer *plain)
{
    if (coded->length == 0 && decoder->is_at_end)
        return NULL;
    struct spans spans = {buffer_bytes(coded), coded->length,
                          buffer_reserve(plain, DECODED_PIECE_MAX), DECODED_PIECE_MAX};
    bool is_sound = !decoder->lacks_room && (decoder->brotli ? run_brotli
                                             : decoder->zstd ? run_zstd
                                                             : run_zlib)(decoder, &spans);
    buffer_consume(coded, coded->length - spans.in_left);
    plain->length += DECODED_PIECE_MAX - spans.out_left;
    if (decoder->lacks_room)
        return "the gateway's " ROOM_TEXT
               " are taken, so it cannot be decoded; ask for fewer at once";
    return is_sound ? NULL : "it is not compressed as it says";
}

bool decoder_is_at_end(const struct decoder *decoder)
{
    return decoder->is_at_end;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    inflateEnd(&decoder->zlib);
    BrotliDecoderDestroyInstance(decoder->brotli);
    ZSTD_freeDStream(decoder->zstd);
    room_hold(&decoder->held, 0);
    free(decoder);
}
