#include "host/launch/secret_values.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>

#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/protocol/wire.h"

enum { VALUE_MAX = 8192 };

_Static_assert((int)VALUE_MAX < (int)FRAME_DATA_MAX, "a stream can hold one back, and read on");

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

void secrets_forbid_core_files(const struct policy *policy)
{
    if (policy->network.secret_count > 0 || proxy_has_credentials(&policy->network.proxy))
        INVARIANT(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static bool read_credentials(const struct proxy *proxy, struct string_list *values,
                             struct error *error)
{
    AUTO_BUFFER struct buffer value = {0};
    INVARIANT(prctl(PR_SET_DUMPABLE, 0) == 0);
    if (!read_value(&proxy->credentials, &value, error))
        return false;
    string_list_add(values, buffer_text(&value));
    return strchr(buffer_text(&value), ':') ||
           fail(error, "%s has no colon; write USER:PASSWORD there",
                proxy->credentials.variable ?: proxy->credentials.file);
}

bool secrets_read(const struct policy *policy, const struct proxy *operators,
                  struct string_list *values, struct error *error)
{
    secrets_forbid_core_files(policy);
    for (size_t i = 0; i < policy->network.secret_count; i++) {
        const struct policy_secret *secret = &policy->network.secrets[i];
        AUTO_BUFFER struct buffer value = {0};
        if (!read_value(secret, &value, error))
            return fail_within(error, "%s:%u: [secret %s]", policy->file.path, secret->line,
                               secret->name);
        string_list_add(values, buffer_text(&value));
    }
    const struct proxy *proxy = proxy_for(policy, operators);
    return !proxy_has_credentials(proxy) || read_credentials(proxy, values, error) ||
           fail_within(error, "%s:%u: [proxy]",
                       proxy == operators ? CEILING_PATH : policy->file.path,
                       proxy->credentials.line);
}

bool secrets_make_up(const struct policy *policy, struct string_list *values)
{
    for (size_t i = 0; i < policy->network.secret_count; i++) {
        uint8_t random[16];
        char hex[2 * sizeof random + 1];
        INVARIANT(getrandom(random, sizeof random, 0) == sizeof random);
        text_hex(hex, random, sizeof random);
        string_list_add(values, hex);
    }
    return true;
}
