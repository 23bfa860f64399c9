/* An explanation in plain words. */
#include <string.h>

#include "host/reach/explain.h"
#include "host/reach/fields.h"
#include "lib/base/text.h"
#include "tools/explain/forms.h"

enum { WIDTH = 100, MARGIN = 14 };

struct page {
    struct buffer text;
    struct buffer line;
    const char *heading; /* stands beside the next line */
};

/* Ends `line`, folding it at spaces. */
static void end_line(struct page *page, int margin)
{
    AUTO_FREE char *line =
        text_escape(buffer_bytes(&page->line), page->line.length, ESCAPE_CONTROLS);
    int hang = 0;
    for (const char *rest = line; *rest; hang = margin == MARGIN ? 2 : 0) {
        size_t length = strlen(rest), room = (size_t)(WIDTH - margin - hang);
        const char *space =
            length > room ? memrchr(rest, ' ', room + 1) ?: strchr(rest, ' ') : NULL;
        length = space ? (size_t)(space - rest) : length;
        phrase_add(&page->text, "  %-*s%.*s\n", margin + hang - 2, page->heading ?: "", (int)length,
                   rest);
        page->heading = NULL;
        rest += length + (space != NULL);
    }
    page->line.length = 0;
}

/* For what is copied from the page, and so is never folded. */
static void end_whole_line(struct page *page)
{
    AUTO_FREE char *line =
        text_escape(buffer_bytes(&page->line), page->line.length, ESCAPE_CONTROLS);
    phrase_add(&page->text, "%s\n", line);
    page->line.length = 0;
}

#define LINE(page, ...) (phrase_add(&(page)->line, __VA_ARGS__), end_line(page, MARGIN))
#define WHOLE_LINE(page, ...) (phrase_add(&(page)->line, __VA_ARGS__), end_whole_line(page))

static void write_machine(struct page *page, const json_t *sandbox)
{
    const json_t *machine = json_object_get(sandbox, "machine");
    const json_t *limits = json_object_get(sandbox, "limits");
    unsigned cpus = (unsigned)number_at(machine, "cpus");
    page->heading = "Machine";
    LINE(page, "%s, with %u CPU%s, %s of memory and a disk of %s that is thrown away",
         text_at(sandbox, "image"), cpus, cpus > 1 ? "s" : "",
         size_text(number_at(machine, "memory")).text, size_text(number_at(machine, "disk")).text);
    if (strcmp(text_at(sandbox, "hostname"), DEFAULT_HOSTNAME) != 0)
        LINE(page, "its host name is %s", text_at(sandbox, "hostname"));
    if (text_at(sandbox, "kernel"))
        LINE(page, "its kernel is %s", text_at(sandbox, "kernel"));
    if (text_at(sandbox, "modules"))
        LINE(page, "its modules are in %s", text_at(sandbox, "modules"));
    if (number_at(limits, "time_ms"))
        LINE(page, "it lives for at most %gs", (double)number_at(limits, "time_ms") / 1000);
    if (number_at(limits, "disk_rate"))
        LINE(page, "its disks move at most %s a second",
             size_text(number_at(limits, "disk_rate")).text);
    if (number_at(limits, "disk_iops"))
        LINE(page, "its disks take at most %u requests a second",
             (unsigned)number_at(limits, "disk_iops"));

    page->heading = "Devices";
    EACH (device, sandbox, "devices") {
        phrase_add(&page->line, "%s%s", device_index ? ", " : "", text_at(device, "kind"));
        if (text_at(device, "name"))
            phrase_add(&page->line, " (%s%s)", text_at(device, "name"),
                       true_at(device, "read_only") ? ", read-only" : "");
        if (count_at(device, "host_ports"))
            phrase_add(&page->line, " (to Cordon alone)");
    }
    end_line(page, MARGIN);
    page->heading = "Memory";
    LINE(page, text_at(sandbox, "shared_pages")
                   ? "shares clean pages with other sandboxes from the same template"
                   : "shares no template's pages");
}

static void write_keys(struct page *page, const json_t *keys)
{
    uint64_t unnamed = number_at(keys, "refused") + number_at(keys, "allowed");
    EACH (file, keys, "files") {
        const char *commit = text_at(file, "commit");
        WHOLE_LINE(page, "%*s%s%s%.12s has %s: %s%s", MARGIN + 2, "", text_at(file, "path"),
                   commit ? " in commit " : "", commit ?: "", text_at(file, "what"),
                   true_at(file, "allowed")  ? "allowed"
                   : text_at(file, "within") ? "leave out what holds it, or add allow = "
                                             : "add exclude or allow = ",
                   true_at(file, "allowed") ? "" : text_at(file, "pattern"));
        unnamed--;
    }
    if (unnamed)
        LINE(page, "  and %llu more such files", (unsigned long long)unnamed);
    if (text_at(keys, "error"))
        LINE(page, "  not searched to its end for credentials: %s", text_at(keys, "error"));
}

/* Ends the line of an input or a share. */
static void write_search(struct page *page, const json_t *files)
{
    const json_t *keys = json_object_get(files, "keys");
    phrase_add_list(&page->line, "; without ", files, "exclude");
    phrase_add_list(&page->line, "; credentials may be in ", files, "allow");
    if (strcmp(text_at(files, "history") ?: "all", "all") != 0)
        phrase_add(&page->line, "; of git's history, only %s",
                   strcmp(text_at(files, "history"), "past") == 0 ? "what HEAD can reach" : "HEAD");
    LINE(page, "%s", json_is_object(keys) ? "" : "; not searched for credentials");
    EACH (pattern, files, "unmatched")
        LINE(page, "  `exclude = %s` matches nothing", json_string_value(pattern));
    write_keys(page, keys);
}

static void write_ways_in(struct page *page, const json_t *sandbox)
{
    page->heading = "In";
    LINE(page, "commands, their stdin and variables, and `cordon cp`, from whoever runs Cordon");
    EACH (input, sandbox, "inputs") {

        phrase_add(&page->line, "[input %s] a copy of %s, at %s", text_at(input, "name"),
                   text_at(input, "from") ?: "what --input names", text_at(input, "path"));
        write_search(page, input);
    }
    EACH (share, sandbox, "shares") {
        phrase_add(&page->line, "[share %s] %s as it changes, at %s", text_at(share, "name"),
                   text_at(share, "from") ?: "what --share names", text_at(share, "path"));
        write_search(page, share);
    }
    EACH (expose, sandbox, "exposes")
        LINE(page, "[expose %s] connections to its port %u, and their answers, by `cordon forward`",
             text_at(expose, "name"), (unsigned)number_at(expose, "port"));
}

static void write_ways_out(struct page *page, const json_t *sandbox)
{
    uint64_t limit = number_at(json_object_get(sandbox, "limits"), "output");
    page->heading = "Out";
    LINE(page, "each command's status, stdout and stderr%s%s, and `cordon cp`",
         limit ? " up to " : "", limit ? size_text(limit).text : "");
    EACH (output, sandbox, "outputs")
        LINE(page, "[output %s] %s%s, up to %s, to %s", text_at(output, "name"),
             text_at(output, "path") ?: "a patch of the changes to ",
             text_at(output, "changes") ?: "", size_text(number_at(output, "size")).text,
             text_at(output, "to") ?: "what --output names");
    EACH (share, sandbox, "shares") {
        if (!true_at(share, "write"))
            continue;
        phrase_add(&page->line,
                   "[share %s] changes to %s, as they are made, and up to %s and %u entries more",
                   text_at(share, "name"), text_at(share, "from") ?: "what --share names",
                   size_text(number_at(share, "size")).text, (unsigned)number_at(share, "entries"));
        phrase_add_list(&page->line, "; not to ", share, "protect");
        phrase_add_list(&page->line, "; also to the protected ", share, "unprotect");
        end_line(page, MARGIN);
    }
}

static void write_network(struct page *page, const json_t *sandbox)
{
    uint64_t rate = number_at(json_object_get(sandbox, "limits"), "network_rate");
    page->heading = "Network";
    if (strcmp(text_at(sandbox, "network"), "none") == 0)
        LINE(page, "none: the machine has no network device");
    else if (rate)
        LINE(page, "at most %s a second each way", size_text(rate).text);
    EACH (rule, sandbox, "egress") {
        phrase_add(&page->line, "[egress %s] to ", text_at(rule, "name"));
        phrase_add_destination(&page->line, rule);
        if (text_at(rule, "protocol"))
            phrase_add(&page->line, ", as %s", text_at(rule, "protocol"));
        phrase_add(&page->line, ": ");
        phrase_add_bounds(&page->line, rule);
        if (text_at(rule, "ca"))
            phrase_add(&page->line, "; it trusts %s", text_at(rule, "ca"));
        LINE(page, "%s", true_at(rule, "reads_requests") ? "; each request is checked" : "");
    }
    const json_t *proxy = json_object_get(sandbox, "proxy");
    if (text_at(proxy, "host"))
        LINE(page,
             "[proxy]%s at %s port %u carries the rules that have no `address`, and resolves the "
             "names that they spell out",
             true_at(proxy, "imposed") ? " of the operator's" : "", text_at(proxy, "host"),
             (unsigned)number_at(proxy, "port"));
    EACH (link, sandbox, "links") {
        phrase_add(&page->line,
                   "[link %s] to and from the members of its group that declare it%s%s",
                   text_at(link, "name"), text_at(link, "host_name") ? ", as " : "",
                   text_at(link, "host_name") ?: "");
        phrase_add_list(&page->line, ", also as ", link, "aliases");
        phrase_add_list(&page->line, ", in the pool ", link, "pools");
        if (text_at(link, "address"))
            phrase_add(&page->line, ", at %s", text_at(link, "address"));
        end_line(page, MARGIN);
    }

    page->heading = "Secrets";
    EACH (secret, sandbox, "secrets")
        LINE(page, "[secret %s] from %s%s, put into %s by [egress %s]; the guest has a placeholder",
             text_at(secret, "name"), text_at(secret, "file") ?: "$",
             text_at(secret, "variable") ?: "", text_at(secret, "header"),
             text_at(secret, "egress"));
}

static void write_watches(struct page *page, const json_t *sandbox)
{
    page->heading = "Watched";
    EACH (canary, sandbox, "canaries")
        LINE(page, "[canary %s] a decoy at %s", text_at(canary, "name"), text_at(canary, "path"));
    EACH (tripwire, sandbox, "tripwires") {
        phrase_add(&page->line, "[tripwire %s] ", text_at(tripwire, "name"));
        phrase_add_tripwire(&page->line, tripwire);
        if (text_at(tripwire, "notify"))
            phrase_add(&page->line, "; run %s on the host", text_at(tripwire, "notify"));
        end_line(page, MARGIN);
    }
}

static void write_warnings(struct page *page, const json_t *explanation)
{
    size_t count = count_at(explanation, "warnings");
    size_t accepted = count - explanation_unaccepted(explanation);
    page->heading = NULL;
    if (count == 0)
        WHOLE_LINE(page, "No warnings.");
    else if (accepted)
        WHOLE_LINE(page, "Warnings: %zu, with %zu accepted", count, accepted);
    else
        WHOLE_LINE(page, "Warnings: %zu", count);
    EACH (warning, explanation, "warnings") {
        bool is_accepted = true_at(warning, "accepted");
        WHOLE_LINE(page, "  %s:%s%s", text_at(warning, "id"), text_at(warning, "subject"),
                   is_accepted ? " (accepted)" : "");
        if (!is_accepted)
            phrase_add(&page->line, "%s %s", text_at(warning, "message"),
                       text_at(warning, "remedy"));
        end_line(page, 6);
    }
}

char *explanation_text(const json_t *explanation)
{
    struct page page = {0};
    EACH (sandbox, explanation, "sandboxes") {
        WHOLE_LINE(&page, "%s (%s)", text_at(sandbox, "name"),
                   text_at(sandbox, "policy") ?: "the empty policy");
        write_machine(&page, sandbox);
        write_ways_in(&page, sandbox);
        write_ways_out(&page, sandbox);
        write_network(&page, sandbox);
        write_watches(&page, sandbox);
        end_whole_line(&page);
    }
    write_warnings(&page, explanation);
    buffer_free(&page.line);
    page.text.length--;
    return buffer_text(&page.text);
}
