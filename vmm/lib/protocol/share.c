#include "lib/protocol/share.h"

#include <string.h>

#include "lib/base/buffer.h"

enum { ROLLING_BASE = 40503 };

#define LISTS_OF(settings) \
    { \
        &(settings)->exclude, &(settings)->allow, &(settings)->protect, &(settings)->unprotect, \
            &(settings)->hidden, &(settings)->trusted \
    }

void share_settings_encode(const struct share_settings *settings, struct buffer *to)
{
    const struct string_list *lists[] = LISTS_OF(settings);
    buffer_add(to, settings, sizeof *settings);
    buffer_put_string(to, settings->from);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        buffer_put_strings(to, lists[i]);
    for (size_t i = 0; i < settings->secret_count; i++)
        buffer_add(to, &settings->secrets[i], sizeof *settings->secrets);
}

bool share_settings_decode(struct cursor from, struct share_settings *settings)
{
    struct string_list *lists[] = LISTS_OF(settings);
    cursor_copy(&from, settings, sizeof *settings);
    settings->from = heap_string(cursor_string(&from));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        *lists[i] = (struct string_list){0};
        cursor_strings(&from, lists[i]);
    }
    settings->secrets = NULL;
    for (settings->secret_count = 0; from.left > 0 && !from.failed;)
        cursor_copy(&from, ARRAY_PUSH(settings->secrets, settings->secret_count),
                    sizeof *settings->secrets);
    return cursor_finished(&from);
}

void share_settings_free(struct share_settings *settings)
{
    struct string_list *lists[] = LISTS_OF(settings);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        string_list_free(lists[i]);
    free(settings->from);
    free(settings->secrets);
}

struct secret_mark secret_mark_of(const char *value)
{
    uint32_t rolled = 0;
    for (const char *byte = value; *byte; byte++)
        rolled = rolled * ROLLING_BASE + (uint8_t)*byte;
    return (struct secret_mark){(uint32_t)strlen(value), (uint16_t)(rolled >> 16),
                                digest_of(value, strlen(value))};
}

bool secret_mark_is_in(const struct secret_mark *mark, const uint8_t *bytes, size_t size)
{
    uint32_t rolled = 0, leaving = 1;
    for (size_t i = 0; i < size; i++) {
        rolled = rolled * ROLLING_BASE + bytes[i];
        if (i < mark->length)
            leaving *= ROLLING_BASE;
        else
            rolled -= leaving * bytes[i - mark->length];
        if (rolled >> 16 == mark->rolled && i + 1 >= mark->length &&
            strcmp(digest_of(bytes + i + 1 - mark->length, mark->length).hex, mark->digest.hex) ==
                0)
            return true;
    }
    return false;
}
