/* The masker holds back an end that could begin a secret. A client of a stream of messages would
 * wait for ever for that end, so nothing is held once a message is whole. */
#include "jailed/dial/censor.h"

#include <string.h>
#include <sys/param.h>

#include "jailed/dial/decoder.h"
#include "jailed/dial/http_fields.h"

enum { MESSAGE_PREFIX_SIZE = 5, MESSAGE_IS_COMPRESSED = 1 };

static bool is_of_messages(const char *type)
{
    static const char *const starts[] = {"application/grpc", "application/connect+"};
    for (size_t i = 0; type && i < COUNT_OF(starts); i++)
        if (strncasecmp(type, starts[i], strlen(starts[i])) == 0)
            return !strcasestr(type, "-text");
    return false;
}

const char *censor_begin(struct censor *censor, const struct string_list *forms,
                         struct http_head *head)
{
    censor_free(censor);
    if (forms->count == 0)
        return NULL;
    censor->forms = forms;
    censor->has_messages = is_of_messages(http_head_find(head, "Content-Type", NULL));
    size_t count;
    const char *coding = http_head_find(head, "Content-Encoding", &count);
    if (count == 0 || (count == 1 && (!*coding || strcasecmp(coding, "identity") == 0)))
        return NULL;
    if (count > 1 || http_head_find(head, "Content-Range", NULL) ||
        !(censor->decoder = decoder_new(coding)))
        return "it is not compressed whole, once, by gzip, deflate, br or zstd, so a secret in it "
               "would not be seen";
    http_head_remove(head, "Content-Encoding");
    head->framing = FRAMING_NONE;
    return NULL;
}

static const char *decode(struct censor *censor, struct buffer *piece, bool is_last)
{
    buffer_move(piece, &censor->coded, piece->length);
    const char *problem = decoder_run(censor->decoder, &censor->coded, piece);
    censor->has_more = censor->coded.length > 0 || piece->length == DECODED_PIECE_MAX;
    if (!problem && is_last && !censor->has_more && !decoder_is_at_end(censor->decoder))
        return "its compressed body is cut short";
    return problem;
}

static const char *follow_messages(struct censor *censor, const struct buffer *piece)
{
    for (size_t at = 0; at < piece->length;) {
        if (censor->prefix_seen == MESSAGE_PREFIX_SIZE) {
            uint32_t size = (uint32_t)MIN(censor->message_left, piece->length - at);
            censor->message_left -= size;
            at += size;
        } else if (censor->prefix_seen++ > 0) {
            censor->message_left = censor->message_left << 8 | buffer_bytes(piece)[at++];
        } else if (buffer_bytes(piece)[at++] & MESSAGE_IS_COMPRESSED) {
            return "a message is compressed though that was declined, so a secret in it would not "
                   "be seen";
        }
        if (censor->prefix_seen == MESSAGE_PREFIX_SIZE && censor->message_left == 0)
            censor->prefix_seen = 0;
    }
    return NULL;
}

const char *censor_pass(struct censor *censor, struct buffer *piece, bool is_last)
{
    if (!censor->forms)
        return NULL;
    const char *problem = censor->decoder ? decode(censor, piece, is_last) : NULL;
    if (problem || (censor->has_messages && (problem = follow_messages(censor, piece))))
        return problem;
    bool is_at_edge = censor->has_messages && censor->prefix_seen == 0;
    mask_stream(censor->forms, &censor->masker, piece,
                is_at_edge || (is_last && !censor->has_more));
    return NULL;
}

void censor_free(struct censor *censor)
{
    decoder_free(censor->decoder);
    buffer_free(&censor->coded);
    buffer_free(&censor->masker.held);
    *censor = (struct censor){0};
}
