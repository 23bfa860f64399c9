#include "jailed/kernel/module.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>

#include "jailed/kernel/format.h"
#include "lib/base/path.h"
#include "lib/protocol/modules.h"

enum { INFO_SIZE_MAX = 4 << 20, DEPTH_MAX = 32 };

bool module_word_is_plain(const char *word)
{
    size_t length = 0;
    while (isascii(word[length]) && isgraph(word[length]))
        length++;
    return length > 0 && length <= MODULE_WORD_MAX && !word[length];
}

char *module_name_of(const char *path)
{
    static const char *const endings[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz"};
    const char *name = path_name(path), *ending = strstr(name, ".ko");
    for (size_t i = 0; ending && ending > name && i < COUNT_OF(endings); i++)
        if (strcmp(ending, endings[i]) == 0)
            return module_normalise(heap_format("%.*s", (int)(ending - name), name));
    return NULL;
}

static Elf64_Shdr section_at(struct cursor table, size_t index)
{
    Elf64_Shdr section = {0};
    struct cursor entry = file_part(table, index * sizeof section, sizeof section);
    cursor_copy(&entry, &section, sizeof section);
    return section;
}

static struct cursor find_info(struct cursor file)
{
    static const char wanted[] = ".modinfo";
    Elf64_Ehdr header = {0};
    struct cursor head = file;
    if (!cursor_copy(&head, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return (struct cursor){.failed = true};
    struct cursor table = file_part(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    Elf64_Shdr strings = section_at(table, header.e_shstrndx);
    struct cursor names = file_part(file, strings.sh_offset, strings.sh_size);
    for (size_t i = 0; !names.failed && i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(table, i);
        struct cursor name = file_part(names, section.sh_name, sizeof wanted);
        if (!name.failed && memcmp(name.bytes, wanted, sizeof wanted) == 0)
            return file_part(file, section.sh_offset, section.sh_size);
    }
    return (struct cursor){.failed = true};
}

static void add_word(struct string_list *list, char *word)
{
    if (module_word_is_plain(word))
        string_list_add(list, module_normalise(word));
}

static void take_field(struct module *module, char *value)
{
    const char *key = strsep(&value, "=");
    if (!value)
        return;
    if (strcmp(key, "alias") == 0)
        add_word(&module->aliases, value);
    if (strcmp(key, "vermagic") == 0 && !module->release)
        module->release = heap_string(strsep(&value, " "));
    while (strcmp(key, "depends") == 0 && value)
        add_word(&module->depends, strsep(&value, ","));
    for (bool before = false; strcmp(key, "softdep") == 0 && value;) {
        char *word = strsep(&value, " ");
        if (strcmp(word, "pre:") == 0 || strcmp(word, "post:") == 0)
            before = strcmp(word, "pre:") == 0;
        else if (before)
            add_word(&module->wants, word);
    }
}

bool module_read(struct module *module, struct cursor file, struct error *error)
{
    struct cursor info = find_info(file);
    AUTO_BUFFER struct buffer fields = {0};
    if (!info.failed && info.left <= INFO_SIZE_MAX)
        buffer_add(&fields, info.bytes, info.left);
    char *next = buffer_text(&fields);
    for (const char *end = next + fields.length; next < end;) {
        char *field = next;
        next += strlen(field) + 1;
        take_field(module, field);
    }
    return module->release ||
           fail(error, "it is not a kernel module, or is damaged; remove it, or get another copy");
}

void module_free(struct module *module)
{
    free(module->name);
    free(module->path);
    free(module->release);
    string_list_free(&module->depends);
    string_list_free(&module->wants);
    string_list_free(&module->aliases);
}

void catalog_read_built_in(struct catalog *catalog, struct cursor text)
{
    AUTO_BUFFER struct buffer lines = {0};
    buffer_add(&lines, text.bytes, text.left);
    for (char *rest = buffer_text(&lines); rest;) {
        AUTO_FREE char *name = module_name_of(strsep(&rest, "\n"));
        if (name)
            add_word(&catalog->built_in, name);
    }
}

static int compare_name(const void *name, const void *module)
{
    return strcmp(name, ((const struct module *)module)->name);
}

const struct module *catalog_module(const struct catalog *catalog, const char *name)
{
    return catalog->count == 0 ? NULL
                               : bsearch(name, catalog->modules, catalog->count,
                                         sizeof *catalog->modules, compare_name);
}

struct walk {
    const struct catalog *catalog;
    bool with_wants;
    struct load_order *order;
    struct load_order begun; /* so that a cycle ends */
};

static bool order_has(const struct load_order *order, size_t place)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->places[i] == place)
            return true;
    return false;
}

static bool visit(struct walk *walk, const struct module *module, int depth)
{
    const struct catalog *catalog = walk->catalog;
    size_t place = (size_t)(module - catalog->modules);
    if (order_has(&walk->begun, place))
        return true;
    if (depth > DEPTH_MAX || walk->begun.count == COUNT_OF(walk->begun.places))
        return false;
    walk->begun.places[walk->begun.count++] = place;
    for (size_t i = 0; walk->with_wants && i < module->wants.count; i++)
        for (const struct module *other = catalog->modules;
             other < catalog->modules + catalog->count; other++)
            if ((strcmp(other->name, module->wants.items[i]) == 0 ||
                 string_list_has(&other->aliases, module->wants.items[i])) &&
                !visit(walk, other, depth + 1))
                return false;
    for (size_t i = 0; i < module->depends.count; i++) {
        const struct module *other = catalog_module(catalog, module->depends.items[i]);
        if (other && !visit(walk, other, depth + 1))
            return false;
    }
    walk->order->places[walk->order->count++] = place;
    return true;
}

bool catalog_order(const struct catalog *catalog, const struct module *module, bool with_wants,
                   struct load_order *order, struct error *error)
{
    return visit(&(struct walk){catalog, with_wants, order, *order}, module, 0) ||
           fail(error, "the module %s depends on too many others; remove it", module->name);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        module_free(&catalog->modules[i]);
    free(catalog->modules);
    string_list_free(&catalog->built_in);
}
