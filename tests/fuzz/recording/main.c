/* A recording that anybody may have written. What a replay sends, the guest alone reads. */
#include "../fuzz.h"
#include "jailed/dial/warc.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"

void fuzz_prepare(void)
{
}

void fuzz_one(struct cursor input)
{
    AUTO_CLOSE int file = file_holding(input);
    struct warc_index index = {0};
    struct error error = {""};
    bool is_read = warc_read_index(file, &index, &error);
    PROPERTY(is_read || *error.message, "a refusal says why");
    for (size_t i = 0; is_read && i < index.count; i++) {
        const struct stretch *message = warc_next_response(&index, &index.responses[i].key);
        PROPERTY(message == &index.responses[i].message, "responses come once each, in order");
        PROPERTY(message->offset <= input.left && message->size <= input.left - message->offset,
                 "a response lies within the file");
        MILESTONE("a response is found");
    }
    free(index.responses);
}
