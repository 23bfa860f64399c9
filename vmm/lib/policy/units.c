#include "lib/policy/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

struct unit {
    uint64_t scale;
    const char *names[6];
};

static const struct unit size_units[] = {
    {1, {"b", "byte", "bytes"}},     {KIB, {"k", "kb", "ki", "kib"}},
    {MIB, {"m", "mb", "mi", "mib"}}, {GIB, {"g", "gb", "gi", "gib"}},
    {TIB, {"t", "tb", "ti", "tib"}}, {0},
};

static const struct unit time_units[] = {
    {MILLISECOND, {"ms"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {60 * SECOND, {"m", "min", "mins", "minute", "minutes"}},
    {3600 * SECOND, {"h", "hr", "hrs", "hour", "hours"}},
    {86400 * SECOND, {"d", "day", "days"}},
    {0},
};

/* Far above any limit, and far enough below the end of 63 bits to add a clock's reading to. */
#define QUANTITY_MAX (UINT64_C(1) << 61)

static uint64_t take_unit(const char **text, const struct unit *unit)
{
    const char *name = *text;
    while (isalpha((unsigned char)**text))
        ++*text;
    size_t length = (size_t)(*text - name);
    for (; unit->scale; unit++)
        for (const char *const *known = unit->names; *known; known++)
            if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                return unit->scale;
    return 0;
}

/* Takes a decimal number and its unit. Returns the unit's scale, or 0 if either is not there. */
static uint64_t take_quantity(const char **text, const struct unit *units, uint64_t *quantity)
{
    enum { DIGITS_MAX = 18 };
    unsigned __int128 number = 0;
    uint64_t divisor = 1;
    int digits = 0;
    for (bool fraction = false; isdigit((unsigned char)**text) || (**text == '.' && !fraction);
         ++*text) {
        if (**text == '.') {
            fraction = true;
            continue;
        }
        if (++digits > DIGITS_MAX)
            return 0;
        number = number * 10 + (unsigned)(**text - '0');
        divisor *= fraction ? 10 : 1;
    }
    *text = skip_blanks(*text);
    uint64_t scale = digits ? take_unit(text, units) : 0;
    *text = skip_blanks(*text);
    number = number * scale / divisor;
    *quantity = number < QUANTITY_MAX ? (uint64_t)number : QUANTITY_MAX;
    return scale;
}

static bool is_bare_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789.")];
}

static bool check_magnitude(const char *text, uint64_t quantity, struct error *error)
{
    if (quantity == 0)
        return fail(error, "%s is zero; give more than that", text);
    return quantity < QUANTITY_MAX || fail(error, "%s is too large; give less", text);
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    const char *rest = text;
    if (is_bare_number(text))
        return fail(error, "%s has no unit; write %sM or %sG", text, text, text);
    if (!take_quantity(&rest, size_units, bytes) || *rest)
        return fail(error, "%s is not a size; write one like 512M or 1.5G", text);
    return check_magnitude(text, *bytes, error);
}

bool parse_duration(const char *text, int64_t *nanoseconds, struct error *error)
{
    if (is_bare_number(text))
        return fail(error, "%s has no unit; write %ss for seconds or %sm for minutes", text, text,
                    text);
    uint64_t total = 0;
    uint64_t last_scale = UINT64_MAX;
    const char *rest = text;
    do {
        uint64_t part;
        uint64_t scale = take_quantity(&rest, time_units, &part);
        if (!scale || scale >= last_scale)
            return fail(error, "%s is not a duration; write one like 90s, 10m or 1h30m", text);
        last_scale = scale;
        total += part;
    } while (*rest);
    *nanoseconds = (int64_t)total;
    return check_magnitude(text, total, error);
}
