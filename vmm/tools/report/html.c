#include "tools/report/html.h"

#include <stdarg.h>
#include <string.h>

#include "lib/base/text.h"
#include "tools/report/wording.h"

/* Controls are spelt out too: one that reorders text could make a command read as another. */
static void write_text(FILE *to, const char *text)
{
    AUTO_FREE char *visible = text_escape(text, strlen(text), ESCAPE_CONTROLS);
    for (const char *next = visible; *next;) {
        size_t plain = strcspn(next, "<>&\"'");
        fwrite(next, 1, plain, to);
        next += plain;
        if (*next)
            fprintf(to, "&#%d;", *next++);
    }
}

void html(FILE *to, const char *markup, ...)
{
    va_list values;
    va_start(values, markup);
    for (const char *mark; (mark = strchr(markup, '%'));) {
        fwrite(markup, 1, (size_t)(mark - markup), to);
        size_t length = strcspn(mark, "sd") + 1;
        if (strncmp(mark, "%s", length) == 0) {
            write_text(to, va_arg(values, const char *));
        } else if (strncmp(mark, "%'lld", length) == 0) {
            fputs(count_text(va_arg(values, json_int_t)).text, to);
        } else {
            INVARIANT(strncmp(mark, "%lld", length) == 0);
            fprintf(to, "%lld", va_arg(values, json_int_t));
        }
        markup = mark + length;
    }
    fputs(markup, to);
    va_end(values);
}

void html_count(FILE *to, json_int_t count, const char *noun)
{
    html(to, "%'lld %s%s", count, noun, count == 1 ? "" : "s");
}
