/* A secret may lie across the fragments of a message, so those are cut anew around what the masker
 * holds back, as RFC 6455, 5.4 allows. A message that came in one frame goes on in one. */
#include "jailed/dial/websocket.h"

#include <sys/param.h>

#include "lib/base/cursor.h"

enum {
    FINAL = 0x80,
    RESERVED = 0x70, /* one of them would mean compression */
    CONTROL = 0x08,
    OPCODE = 0x0f,
    MASKED = 0x80, /* by the protocol's own mask, which no server uses */
    SHORT_MAX = 125,
    HAS_TWO_BYTES = 126,
    HAS_EIGHT_BYTES = 127,
};

static size_t length_width(uint8_t second)
{
    return second == HAS_EIGHT_BYTES ? 8 : second == HAS_TWO_BYTES ? 2 : 0;
}

static void put_header(struct buffer *bytes, uint8_t first, uint64_t length)
{
    uint8_t second = length > UINT16_MAX ? HAS_EIGHT_BYTES : (uint8_t)MIN(length, HAS_TWO_BYTES);
    buffer_add(bytes, (uint8_t[]){first, second}, 2);
    for (size_t width = length_width(second); width-- > 0;)
        buffer_add(bytes, &(uint8_t){(uint8_t)(length >> 8 * width)}, 1);
}

static void begin_fragment(struct websocket *websocket, uint64_t length, struct buffer *masked)
{
    put_header(masked, websocket->opcode | (websocket->is_final ? FINAL : 0), length);
    websocket->opcode = 0;
}

static void pass_payload(struct websocket *websocket, const struct string_list *forms,
                         struct buffer *frames, struct buffer *masked)
{
    AUTO_BUFFER struct buffer piece = {0};
    buffer_move(frames, &piece, MIN(websocket->left, frames->length));
    websocket->left -= piece.length;
    websocket->is_in_frame = websocket->left > 0;
    mask_stream(forms, &websocket->masker, &piece, websocket->is_final && websocket->left == 0);
    if (!websocket->is_final && piece.length > 0)
        begin_fragment(websocket, piece.length, masked);
    buffer_move(&piece, masked, piece.length);
}

static void pass_control(const struct string_list *forms, struct buffer *frames, size_t size,
                         struct buffer *masked)
{
    AUTO_BUFFER struct buffer payload = {0};
    struct masker masker = {0};
    buffer_move(frames, masked, 2);
    buffer_move(frames, &payload, size);
    mask_stream(forms, &masker, &payload, true);
    buffer_free(&masker.held);
    buffer_move(&payload, masked, size);
}

bool websocket_mask(struct websocket *websocket, const struct string_list *forms,
                    struct buffer *frames, struct buffer *masked)
{
    for (;;) {
        if (websocket->is_in_frame)
            pass_payload(websocket, forms, frames, masked);
        struct cursor header = cursor_over(buffer_bytes(frames), frames->length);
        uint8_t start[2] = {0};
        cursor_copy(&header, start, sizeof start);
        uint64_t length = start[1] > SHORT_MAX ? 0 : start[1];
        for (uint8_t byte, width = (uint8_t)length_width(start[1]);
             width > 0 && cursor_copy(&header, &byte, 1); width--)
            length = length << 8 | byte;
        bool is_control = start[0] & CONTROL;
        if (start[0] & RESERVED || start[1] & MASKED || length > INT64_MAX / 2 ||
            (is_control && start[1] > SHORT_MAX))
            return false;
        if (header.failed || (is_control && header.left < length))
            return true;
        if (is_control) {
            pass_control(forms, frames, length, masked);
            continue;
        }
        buffer_consume(frames, frames->length - header.left);
        websocket->opcode = (start[0] & OPCODE) ?: websocket->opcode;
        websocket->left = length;
        websocket->is_in_frame = true;
        websocket->is_final = start[0] & FINAL;
        if (websocket->is_final)
            begin_fragment(websocket, websocket->masker.held.length + length, masked);
    }
}
