#include "host/sandbox/secrets.h"

#include <string.h>

#include "lib/protocol/withholding.h"

static bool holds(const char *text, const char *value)
{
    const char *equals = strchr(text, '=');
    return strlen(value) >= WITHHELD_LENGTH_MIN ? strstr(text, value) != NULL
                                                : equals && strcmp(equals + 1, value) == 0;
}

bool secrets_check_absent(const struct sandbox_plan *plan, const struct string_list *texts,
                          struct error *error)
{
    const struct policy *policy = plan->policy;
    const struct string_list *values = &plan->secrets;
    for (size_t i = 0; i < values->count; i++)
        for (size_t j = 0; j < texts->count; j++)
            if (holds(texts->items[j], values->items[i]))
                return i == policy->network.secret_count
                           ? fail(error,
                                  "an argument, a variable, a path or a label holds the "
                                  "credentials of [proxy]; leave them out, as the task needs none")
                           : fail(error,
                                  "an argument, a variable, a path or a label holds the real value "
                                  "of [secret "
                                  "%s]; leave it out, and let the task use its own $%s",
                                  policy->network.secrets[i].name, policy->network.secrets[i].name);
    return true;
}
