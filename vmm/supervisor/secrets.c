#include "supervisor/secrets.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/descriptor.h"

/* A shorter value turns up in ordinary words by chance. */
enum { VALUE_MAX = 8192, DISTINCTIVE_LENGTH = 8 };

static bool read_value(const struct policy_secret *secret, struct buffer *value,
                       struct error *error)
{
    if (secret->variable && !getenv(secret->variable))
        return fail(error, "$%s is not set; export it where you run Cordon", secret->variable);
    if (secret->variable)
        buffer_add_text(value, getenv(secret->variable));
    else if (!read_file(AT_FDCWD, secret->file, VALUE_MAX, value) && errno != EFBIG)
        return fail_errno(error, "cannot read %s", secret->file);

    static const char mark[] = "\xef\xbb\xbf";
    if (strncmp(buffer_text(value), mark, strlen(mark)) == 0)
        buffer_consume(value, strlen(mark));
    while (value->length > 0 && isspace(buffer_bytes(value)[value->length - 1]))
        value->length--;
    bool plain = value->length > 0 && value->length <= VALUE_MAX;
    for (size_t i = 0; i < value->length; i++)
        plain &= buffer_bytes(value)[i] >= ' ' && buffer_bytes(value)[i] != 0x7f;
    return plain ||
           fail(error,
                "%s cannot go in a header; give one line of 1 to %d bytes, with the value alone",
                secret->variable ?: secret->file, VALUE_MAX);
}

bool secrets_read(const struct policy *policy, struct string_list *values, struct error *error)
{
    for (size_t i = 0; i < policy->network.secret_count; i++) {
        const struct policy_secret *secret = &policy->network.secrets[i];
        AUTO_BUFFER struct buffer value = {0};
        if (!read_value(secret, &value, error))
            return fail_within(error, "%s:%u: [secret %s]", policy->file.path, secret->line,
                               secret->name);
        string_list_add(values, buffer_text(&value));
    }
    return true;
}

static bool holds(const char *text, const char *value)
{
    const char *equals = strchr(text, '=');
    return strlen(value) >= DISTINCTIVE_LENGTH ? strstr(text, value) != NULL
                                               : equals && strcmp(equals + 1, value) == 0;
}

bool secrets_check_absent(const struct policy *policy, const struct string_list *values,
                          const struct string_list *texts, struct error *error)
{
    for (size_t i = 0; i < values->count; i++)
        for (size_t j = 0; j < texts->count; j++)
            if (holds(texts->items[j], values->items[i]))
                return fail(error,
                            "an argument, a variable or a label holds the real value of [secret "
                            "%s]; leave it out, and let the task use its own $%s",
                            policy->network.secrets[i].name, policy->network.secrets[i].name);
    return true;
}
