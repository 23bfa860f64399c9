/* Most changes to JSON's bytes only break its syntax. So where an input holds a JSON object, most
 * mutations change one of its values instead. Mutations of other inputs are libFuzzer's own. */
#include <jansson.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

static unsigned state;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&state) % bound;
}

struct place {
    json_t *parent, *value;
    const char *key; /* or else: */
    size_t index;
};

static void offer_places(json_t *parent, struct place *chosen, size_t *seen)
{
    void *member = json_object_iter(parent);
    for (size_t index = 0; member || index < json_array_size(parent); index++) {
        json_t *value = member ? json_object_iter_value(member) : json_array_get(parent, index);
        if (below(++*seen) == 0)
            *chosen = (struct place){parent, value, json_object_iter_key(member), index};
        offer_places(value, chosen, seen);
        member = json_object_iter_next(parent, member);
    }
}

static struct place any_place(json_t *document)
{
    struct place chosen = {0};
    offer_places(document, &chosen, &(size_t){0});
    return chosen;
}

static json_t *varied(const json_t *value)
{
    static const char *const odd[] = {"null",
                                      "true",
                                      "false",
                                      "0",
                                      "-1",
                                      "1",
                                      "65536",
                                      "4294967295",
                                      "4294967296",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "0.5",
                                      "1e300",
                                      "[]",
                                      "{}",
                                      "[[]]",
                                      "[{}]",
                                      "\"\"",
                                      "\"/\"",
                                      "\"..\"",
                                      "\"../..\"",
                                      "\"%s%n\"",
                                      "\"<script>\\u001b\\u009b\\u202e\\n\""};
    char text[600];
    size_t size = MIN(json_string_length(value), sizeof text);
    json_t *result = NULL;
    if (size > 0 && below(4) > 0) {
        memcpy(text, json_string_value(value), size);
        result = json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, size, sizeof text));
    } else if (json_is_integer(value) && below(2) > 0) {
        json_int_t number = json_integer_value(value);
        LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number);
        result = json_integer(number);
    }
    return result ?: json_loads(odd[below(COUNT_OF(odd))], JSON_DECODE_ANY, NULL);
}

static void change(json_t *document)
{
    struct place at = any_place(document), other = any_place(document);
    enum { REMOVE, ADD, BORROW, WAYS = 8 };
    size_t way = below(WAYS);
    if (way == REMOVE && at.key)
        json_object_del(at.parent, at.key);
    else if (way == REMOVE)
        json_array_remove(at.parent, at.index);
    else if (way == ADD && at.key)
        json_object_set_new(at.parent, other.key ?: "other", json_deep_copy(other.value));
    else if (way == ADD)
        json_array_insert_new(at.parent, below(at.index + 1), json_deep_copy(at.value));
    else if (at.key)
        json_object_set_new(at.parent, at.key,
                            way == BORROW ? json_deep_copy(other.value) : varied(at.value));
    else
        json_array_set_new(at.parent, at.index,
                           way == BORROW ? json_deep_copy(other.value) : varied(at.value));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    state = seed;
    uint8_t *line = memrchr(bytes, '\n', below(size + 1)) ?: bytes;
    uint8_t *start = below(4) > 0 ? memchr(line, '{', (size_t)(bytes + size - line)) : NULL;
    size_t rest = start ? (size_t)(bytes + size - start) : 0;
    json_error_t end = {0};
    json_auto_t *document =
        start ? json_loadb((char *)start, rest, JSON_DISABLE_EOF_CHECK, &end) : NULL;
    if (!start || json_object_size(document) == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    change(document);
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    size_t before = (size_t)end.position, after = strlen(text);
    if (size - before + after > room)
        return LLVMFuzzerMutate(bytes, size, room);
    memmove(start + after, start + before, rest - before);
    memcpy(start, text, after); // NOLINT(bugprone-not-null-terminated-result): it is no string
    return size - before + after;
}
