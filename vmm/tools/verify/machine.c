#include "tools/verify/machine.h"

#include <linux/virtio_ids.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/hosts.h"
#include "tools/verify/checks.h"

enum { SECTOR_SIZE = 512 };

bool declares_input_disk(const struct policy *policy)
{
    return policy->input_count > 0 || policy->tripwires.canary_count > 0;
}

bool declares_network(const struct policy *policy)
{
    return policy->network.rule_count > 0 || policy->network.link_count > 0;
}

static void add_disk(struct string_list *disks, const char *name, bool read_only)
{
    list_add_format(disks, "%s (%s)", name, read_only ? "read-only" : "writable");
}

/* The same four checks serve for the bus and for Linux. */
struct inventory {
    uint64_t cpus, memory;
    struct string_list devices, disks;
};

static void inventory_free(struct inventory *inventory)
{
    string_list_free(&inventory->devices);
    string_list_free(&inventory->disks);
}

#define AUTO_INVENTORY __attribute__((cleanup(inventory_free)))

static void compare(struct part part, const struct policy *policy, struct inventory *found)
{
    static const char *const always[] = {"console", "rng", "vsock", "balloon", "block", "block"};
    AUTO_STRINGS struct string_list devices = {0};
    AUTO_STRINGS struct string_list disks = {0};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        string_list_add(&devices, always[i]);
    add_disk(&disks, "image", true);
    add_disk(&disks, "scratch", false);
    if (declares_input_disk(policy)) {
        string_list_add(&devices, "block");
        add_disk(&disks, "inputs", true);
    }
    if (policy->share_count > 0)
        string_list_add(&devices, "fs");
    if (declares_network(policy))
        string_list_add(&devices, "net");

    check_number(part, "cpus", policy->cpus, found->cpus);
    /* A PC's first mebibyte has holes. */
    check_text(part, "memory", size_text(policy->memory).text,
               size_text((found->memory + MIB - 1) / MIB * MIB).text);
    check_list(part, "devices", &devices, &found->devices);
    check_list(part, "disks", &disks, &found->disks);
}

static char *virtio_name(uint64_t id)
{
    static const char *const names[] = {
        [VIRTIO_ID_NET] = "net", [VIRTIO_ID_BLOCK] = "block",     [VIRTIO_ID_CONSOLE] = "console",
        [VIRTIO_ID_RNG] = "rng", [VIRTIO_ID_BALLOON] = "balloon", [VIRTIO_ID_VSOCK] = "vsock",
        [VIRTIO_ID_FS] = "fs"};
    return id < COUNT_OF(names) && names[id] ? heap_string(names[id])
                                             : heap_format("virtio type %lu", id);
}

static uint64_t number_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void take_device(const json_t *device, struct inventory *found, struct string_list *ports)
{
    const char *disk = json_string_value(json_object_get(device, "name"));
    const json_t *open = json_object_get(device, "host_ports");
    AUTO_FREE char *unknown = virtio_name(number_at(device, "kind"));
    string_list_add(&found->devices, json_string_value(json_object_get(device, "kind")) ?: unknown);
    if (disk)
        add_disk(&found->disks, disk, json_is_true(json_object_get(device, "read_only")));
    for (size_t i = 0; i < json_array_size(open); i++)
        list_add_format(ports, "%lld", json_integer_value(json_array_get(open, i)));
}

static void take_unlisted(const json_t *device, struct string_list *unlisted)
{
    AUTO_FREE char *kind = virtio_name(number_at(device, "virtio_id"));
    if (json_is_string(device))
        string_list_add(unlisted, json_string_value(device));
    else
        list_add_format(unlisted, "%s at %#lx",
                        json_object_get(device, "virtio_id") ? kind : "something",
                        number_at(device, "address"));
}

bool compare_inventory(json_t *checks, const struct policy *policy, const char *output,
                       struct error *error)
{
    json_auto_t *report = json_loads(output, 0, NULL);
    const json_t *devices = json_object_get(report, "devices");
    const json_t *undeclared = json_object_get(report, "undeclared");
    if (!json_is_array(devices) || !json_is_array(undeclared))
        return fail(error, "the inventory program's report makes no sense; run `make`");
    AUTO_INVENTORY struct inventory found = {.cpus = number_at(report, "cpus"),
                                             .memory = number_at(report, "memory")};
    AUTO_STRINGS struct string_list ports = {0};
    AUTO_STRINGS struct string_list unlisted = {0};
    for (size_t i = 0; i < json_array_size(devices); i++)
        take_device(json_array_get(devices, i), &found, &ports);
    for (size_t i = 0; i < json_array_size(undeclared); i++)
        take_unlisted(json_array_get(undeclared, i), &unlisted);

    struct part part = {checks, "bus"};
    compare(part, policy, &found);
    check_list(part, "unlisted devices", &(struct string_list){0}, &unlisted);
    check_list(part, "vsock ports", &(struct string_list){(char *[]){"1"}, 1}, &ports);
    return true;
}

void survey_values(const char *output, const char *key, struct string_list *values)
{
    AUTO_FREE char *copy = heap_string(output);
    size_t length = strlen(key);
    char *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (strncmp(line, key, length) == 0 && line[length] == ' ')
            string_list_add(values, line + length + 1);
}

static bool survey_number(const char *output, const char *key, uint64_t *number)
{
    AUTO_STRINGS struct string_list values = {0};
    survey_values(output, key, &values);
    *number = values.count == 1 ? strtoull(values.items[0], NULL, 10) : 0;
    return values.count == 1;
}

/* Returns the size of the one that is called scratch. */
static uint64_t take_disks(const char *output, struct string_list *disks)
{
    AUTO_STRINGS struct string_list lines = {0};
    uint64_t scratch_size = 0;
    survey_values(output, "disk", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *rest = lines.items[i];
        bool read_only = strtoull(rest, &rest, 10) == 1;
        uint64_t sectors = strtoull(rest, &rest, 10);
        rest += *rest == ' ';
        add_disk(disks, rest, read_only);
        if (strcmp(rest, "scratch") == 0)
            scratch_size = sectors * SECTOR_SIZE;
    }
    return scratch_size;
}

static void add_address(struct string_list *addresses, struct fixed_address address)
{
    AUTO_FREE char *text = fixed_address_text(address);
    string_list_add(addresses, text);
}

static void compare_addresses(struct part part, const struct policy *policy, const char *output)
{
    AUTO_STRINGS struct string_list declared = {0};
    AUTO_STRINGS struct string_list found = {0};
    for (size_t i = 0; i < policy->network.link_count; i++)
        if (policy->network.links[i].fixed.address)
            add_address(&declared, policy->network.links[i].fixed);
    add_address(&declared, (struct fixed_address){NETWORK_FIRST_GUEST, NETWORK_MASK});
    survey_values(output, "address", &found);
    check_list(part, "addresses", &declared, &found);
}

bool compare_survey(json_t *checks, const struct policy *policy, const char *output,
                    struct error *error)
{
    AUTO_INVENTORY struct inventory found = {0};
    if (!survey_number(output, "cpus", &found.cpus) ||
        !survey_number(output, "memory", &found.memory))
        return fail(error, "the survey's report makes no sense; `kernel` must be a Linux kernel");
    AUTO_STRINGS struct string_list ids = {0};
    AUTO_STRINGS struct string_list interfaces = {0};
    AUTO_STRINGS struct string_list ports = {0};
    survey_values(output, "virtio", &ids);
    survey_values(output, "interface", &interfaces);
    survey_values(output, "vsock", &ports);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *name = virtio_name(strtoull(ids.items[i], NULL, 16));
        string_list_add(&found.devices, name);
    }
    uint64_t scratch_size = take_disks(output, &found.disks);

    struct part part = {checks, "linux"};
    struct string_list declared = {(char *[]){"lo", "eth0"}, declares_network(policy) ? 2 : 1};
    compare(part, policy, &found);
    check_text(part, "writable disk", size_text(policy->disk).text, size_text(scratch_size).text);
    check_list(part, "interfaces", &declared, &interfaces);
    if (declares_network(policy))
        compare_addresses(part, policy, output);
    /* The agent has had the one connection that port 1 takes. */
    check_list(part, "vsock ports", &(struct string_list){0}, &ports);
    return true;
}
