/* The one spelling of a host's name. */
#include "lib/policy/network.h"

#include <ctype.h>
#include <string.h>

enum { LABEL_LENGTH_MAX = 63 };

/* Resolvers take a name that ends in one for an address: 127.1, 0x7f000001, 017700000001. */
static bool is_number(const char *label)
{
    return strncmp(label, "0x", 2) == 0 ? !label[2 + strspn(label + 2, "0123456789abcdef")]
                                        : !label[strspn(label, "0123456789")];
}

bool host_name_canonical(const void *name, size_t size, char canonical[HOST_NAME_SIZE])
{
    const unsigned char *bytes = name;
    size_t label = 0;
    if (size > 0 && bytes[size - 1] == '.')
        size--;
    if (size >= HOST_NAME_SIZE)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '.' && i > label)
            label = i + 1;
        else if (bytes[i] >= 0x80 || !(isalnum(bytes[i]) || bytes[i] == '-' || bytes[i] == '_') ||
                 i - label >= LABEL_LENGTH_MAX)
            return false;
        canonical[i] = (char)tolower(bytes[i]);
    }
    canonical[size] = '\0';
    return size > label && !is_number(canonical + label);
}
