/* Masking a secret in the frames that a WebSocket's server sends. */
#pragma once

#include "jailed/dial/mask.h"

struct websocket {
    struct masker masker;
    uint64_t left; /* of the frame at hand */
    bool is_in_frame, is_final;
    uint8_t opcode; /* of a message that no frame has been passed on for yet, or 0 */
};

/* Moves all that it can from `frames` to `masked`. False if they are not plain frames. */
bool websocket_mask(struct websocket *websocket, const struct string_list *forms,
                    struct buffer *frames, struct buffer *masked);
