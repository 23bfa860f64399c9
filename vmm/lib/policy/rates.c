#include "lib/policy/rates.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/policy/units.h"

/* With less, a guest could not start in the time that it is given. */
#define BYTES_MIN (64 * KIB)
#define BYTES_MAX TIB
enum { OPERATIONS_MIN = 10, OPERATIONS_MAX = 10000000 };

/* A new string: the value without its "/s", which may be left out. */
static char *amount_of(const char *value)
{
    static const char *const seconds[] = {"s", "sec", "second"};
    const char *slash = strchr(value, '/');
    size_t length = strlen(value);
    for (size_t i = 0; slash && i < COUNT_OF(seconds); i++)
        if (strcasecmp(skip_blanks(slash + 1), seconds[i]) == 0)
            length = (size_t)(slash - value);
    while (length > 0 && isblank((unsigned char)value[length - 1]))
        length--;
    return heap_format("%.*s", (int)length, value);
}

/* In a size, "Mb" is a slip for "MB". In a rate it is how megabits are written. */
static bool is_in_bits(const char *amount)
{
    const char *unit = skip_blanks(amount + strspn(amount, "0123456789."));
    return strcasestr(unit, "bit") || strcasestr(unit, "bps") ||
           (isupper((unsigned char)unit[0]) && unit[strlen(unit) - 1] == 'b');
}

bool value_byte_rate(const char *value, void *field, const struct ini_file *file,
                     struct error *error)
{
    uint64_t *rate = field;
    AUTO_FREE char *amount = amount_of(value);
    if (strcasecmp(value, "none") == 0)
        return true;
    if (is_in_bits(amount))
        return fail(error, "%s looks like bits; give bytes a second, as in 10M/s", value);
    if (!parse_size(amount, rate, error))
        return fail(error, "%s is not a rate; give bytes a second, as in 10M/s, or none", value);
    return (*rate >= BYTES_MIN && *rate <= BYTES_MAX) ||
           fail(error, "%s is out of range; give from %s/s to %s/s", value,
                size_text(BYTES_MIN).text, size_text(BYTES_MAX).text);
}

bool value_operation_rate(const char *value, void *field, const struct ini_file *file,
                          struct error *error)
{
    AUTO_FREE char *amount = amount_of(value);
    uint32_t count = 0;
    if (strcasecmp(value, "none") != 0 &&
        !parse_count(amount, OPERATIONS_MIN, OPERATIONS_MAX, &count))
        return fail(error,
                    "%s is not a number of operations a second; give a whole number from %d to %d, "
                    "or none",
                    value, OPERATIONS_MIN, OPERATIONS_MAX);
    *(uint64_t *)field = count;
    return true;
}
