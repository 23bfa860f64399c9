/* The search for credentials, of a file under some name and of all that it holds as an archive. */
#include <locale.h>

#include "../fuzz.h"
#include "jailed/keys/content.h"
#include "lib/keys/hits.h"
#include "lib/protocol/scan.h"

#define SECRET "a secret's own value"

void fuzz_prepare(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
}

void fuzz_one(struct cursor input)
{
    AUTO_BUFFER struct buffer hits = {0};
    struct cursor name = draw_line(&input);
    AUTO_FREE char *path = heap_format("/%.*s", (int)name.left, name.bytes);
    struct hunt hunt = {&(struct string_list){(char *[]){SECRET}, 1}, "", &hits};
    content_search(&hunt, path, 0, input);

    bool has_secret = false;
    for (struct cursor rest = cursor_of(&hits); rest.left > 0;) {
        struct key_hit hit = key_hit_decode(&rest);
        PROPERTY(!rest.failed && *hit.what && strlen(hit.what) < sizeof(struct scan_hit){0}.what,
                 "each hit says what it is");
        PROPERTY(!strstr(hit.what, SECRET), "no hit gives a value away");
        if (strlen(hit.path) > strlen(path))
            MILESTONE("a credential is found in an archive");
        has_secret |= hit.is_secret;
    }
    bool is_plain = !holder_kind_of(path, input.bytes, input.left);
    if (is_plain && cursor_holds(input, SECRET))
        PROPERTY(has_secret, "a secret's value is found wherever it is in a file");
}
