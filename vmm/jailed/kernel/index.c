/* cordon-init and BusyBox read the text. kmod reads only the .bin files, each of which is a trie:
 * a node is a prefix, a range of children and values, and a reference to it says which it has. */
#include "jailed/kernel/index.h"

#include <endian.h>
#include <string.h>

#define TRIE_MAGIC 0xb007f457
#define TRIE_VERSION 0x00020001
#define HAS_PREFIX 0x80000000
#define HAS_VALUES 0x40000000
#define HAS_CHILDREN 0x20000000

enum { CHARACTERS = 128, TEXT_SIZE_MAX = 32 << 20 };

struct pair {
    const char *key, *value;
};

struct pairs {
    struct pair *items;
    size_t count;
};

static void put_number(struct buffer *to, uint32_t number)
{
    buffer_add(to, &(uint32_t){htobe32(number)}, sizeof number);
}

/* The sorted pairs from `first` up to `end` share `depth` characters. */
static uint32_t put_node(struct buffer *to, const struct pair *first, const struct pair *end,
                         size_t depth)
{
    size_t fork = depth;
    while (first->key[fork] && first->key[fork] == end[-1].key[fork])
        fork++;
    const struct pair *longer = first;
    while (longer < end && !longer->key[fork])
        longer++;
    uint32_t children[CHARACTERS] = {0};
    for (const struct pair *from = longer, *next = longer; from < end; from = next) {
        while (next < end && next->key[fork] == from->key[fork])
            next++;
        children[(uint8_t)from->key[fork]] = put_node(to, from, next, fork + 1);
    }

    uint32_t reference = (uint32_t)to->length;
    if (fork > depth) {
        reference |= HAS_PREFIX;
        buffer_add(to, first->key + depth, fork - depth);
        buffer_add(to, "", 1);
    }
    if (longer < end) {
        reference |= HAS_CHILDREN;
        uint8_t range[] = {(uint8_t)longer->key[fork], (uint8_t)end[-1].key[fork]};
        buffer_add(to, range, sizeof range);
        for (unsigned character = range[0]; character <= range[1]; character++)
            put_number(to, children[character]);
    }
    if (first < longer) {
        reference |= HAS_VALUES;
        put_number(to, (uint32_t)(longer - first));
    }
    for (const struct pair *pair = first; pair < longer; pair++) {
        put_number(to, (uint32_t)(pair - first)); /* its priority */
        buffer_add(to, pair->value, strlen(pair->value) + 1);
    }
    return reference;
}

static int compare_pairs(const void *one, const void *other)
{
    const struct pair *left = one, *right = other;
    return strcmp(left->key, right->key) ?: strcmp(left->value, right->value);
}

/* Frees the pairs. */
static void put_trie(struct buffer *to, struct pairs pairs)
{
    put_number(to, TRIE_MAGIC);
    put_number(to, TRIE_VERSION);
    size_t root_at = to->length;
    put_number(to, 0);
    uint32_t root = (uint32_t)to->length; /* with no pairs, a node that has nothing */
    if (pairs.count > 0) {
        qsort(pairs.items, pairs.count, sizeof *pairs.items, compare_pairs);
        root = put_node(to, pairs.items, pairs.items + pairs.count, 0);
    }
    memcpy(buffer_bytes(to) + root_at, &(uint32_t){htobe32(root)}, sizeof root);
    free(pairs.items);
}

static void add_pair(struct pairs *pairs, const char *key, const char *value)
{
    *ARRAY_PUSH(pairs->items, pairs->count) = (struct pair){key, value};
}

static bool put_line(struct buffer *text, char *line, struct error *error)
{
    buffer_add_text(text, line);
    free(line);
    return text->length <= TEXT_SIZE_MAX ||
           fail(error, "the modules' index is too large; remove some of them");
}

/* A module's line lists all that it needs, with the first to be loaded last. */
static bool put_dependencies(const struct catalog *catalog, struct buffer *text,
                             struct buffer *trie, struct error *error)
{
    AUTO_STRINGS struct string_list lines = {0};
    for (size_t i = 0; i < catalog->count; i++) {
        struct load_order order = {0};
        AUTO_BUFFER struct buffer line = {0};
        if (!catalog_order(catalog, &catalog->modules[i], false, &order, error))
            return false;
        while (order.count > 0) {
            bool is_first = line.length == 0;
            buffer_add_text(&line, is_first ? "" : " ");
            buffer_add_text(&line, catalog->modules[order.places[--order.count]].path);
            buffer_add_text(&line, is_first ? ":" : "");
        }
        string_list_add(&lines, buffer_text(&line));
        if (!put_line(text, heap_format("%s\n", buffer_text(&line)), error))
            return false;
    }
    struct pairs pairs = {0};
    for (size_t i = 0; i < lines.count; i++)
        add_pair(&pairs, catalog->modules[i].name, lines.items[i]);
    put_trie(trie, pairs);
    return true;
}

static bool put_words(const struct module *module, const struct string_list *words,
                      bool are_aliases, struct buffer *text, struct error *error)
{
    for (size_t i = 0; i < words->count; i++)
        if (!put_line(text,
                      are_aliases
                          ? heap_format("alias %s %s\n", words->items[i], module->name)
                          : heap_format("softdep %s pre: %s\n", module->name, words->items[i]),
                      error))
            return false;
    return true;
}

bool index_make(struct index *index, const struct catalog *catalog, struct error *error)
{
    enum { DEP, DEP_BIN, ALIAS, ALIAS_BIN, SOFTDEP, BUILTIN_BIN };
    *index = (struct index){{[DEP] = {.name = "modules.dep"},
                             [DEP_BIN] = {.name = "modules.dep.bin"},
                             [ALIAS] = {.name = "modules.alias"},
                             [ALIAS_BIN] = {.name = "modules.alias.bin"},
                             [SOFTDEP] = {.name = "modules.softdep"},
                             [BUILTIN_BIN] = {.name = "modules.builtin.bin"}}};
    struct index_file *files = index->files;
    const struct module *end = catalog->modules + catalog->count;
    for (const struct module *module = catalog->modules; module < end; module++)
        if (!put_words(module, &module->aliases, true, &files[ALIAS].content, error) ||
            !put_words(module, &module->wants, false, &files[SOFTDEP].content, error))
            return false;

    struct pairs aliases = {0}, built_in = {0};
    for (const struct module *module = catalog->modules; module < end; module++)
        for (size_t i = 0; i < module->aliases.count; i++)
            add_pair(&aliases, module->aliases.items[i], module->name);
    for (size_t i = 0; i < catalog->built_in.count; i++)
        add_pair(&built_in, catalog->built_in.items[i], "");
    put_trie(&files[ALIAS_BIN].content, aliases);
    put_trie(&files[BUILTIN_BIN].content, built_in);
    return put_dependencies(catalog, &files[DEP].content, &files[DEP_BIN].content, error);
}

void index_free(struct index *index)
{
    for (size_t i = 0; i < INDEX_FILE_COUNT; i++)
        buffer_free(&index->files[i].content);
}
