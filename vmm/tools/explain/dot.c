/* An explanation as a Graphviz diagram. A policy's text goes only into quoted labels: nodes are
 * known by numbers, and have no shape whose label has a syntax. */
#include <string.h>

#include "host/reach/fields.h"
#include "lib/base/text.h"
#include "tools/explain/forms.h"

enum { COLUMNS = 36, LINES_MAX = 12, WARNINGS_SHOWN = 24 };

#define FILES "shape=folder, fillcolor=\"#e3eefa\""
#define HOST "shape=box, style=\"filled,rounded\", fillcolor=\"#fdebd0\""
#define LINK "shape=hexagon, fillcolor=\"#e2f3e2\""
#define OWN "shape=box, fillcolor=\"#eeeeee\""
#define WATCH "shape=note, fillcolor=\"#fff9c9\""
#define ALARM "color=\"#c0392b\", fontcolor=\"#c0392b\""

struct diagram {
    struct buffer text;
    struct buffer label; /* of the next node or edge */
    json_t *nodes;       /* each one's number, by what it stands for */
};

/* Graphviz reads escapes and entities in a label, and refuses one that is very long. */
static void add_label_line(struct buffer *text, const char *raw, size_t size, size_t columns)
{
    AUTO_FREE char *line = text_escape(raw, size, ESCAPE_CONTROLS);
    size_t column = 0, lines = 1;
    for (const char *next = line; *next; next++) {
        bool begins_character = (*next & 0xc0) != 0x80;
        bool may_fold = next > line && (next[-1] == ' ' || next[-1] == '/');
        if (begins_character && column >= (may_fold ? columns * 3 / 4 : columns * 3 / 2)) {
            buffer_add_text(text, ++lines > LINES_MAX ? "..." : "\\l");
            if (lines > LINES_MAX)
                break;
            column = 0;
        }
        column += begins_character;
        if (*next == '"' || *next == '\\')
            buffer_add_text(text, "\\");
        buffer_add(text, next, 1);
        if (*next == '&')
            buffer_add_text(text, "amp;");
    }
    buffer_add_text(text, "\\l");
}

/* A NUL parts a label's lines, as no text from a policy or a path has one. */
#define LABEL(diagram, ...) \
    (phrase_add(&(diagram)->label, __VA_ARGS__), buffer_add(&(diagram)->label, "", 1))

static void end_statement(struct diagram *diagram, const char *style, size_t columns)
{
    const char *label = buffer_text(&diagram->label);
    phrase_add(&diagram->text, " [%s%slabel=\"", style, *style ? ", " : "");
    for (const char *line = label; line < label + diagram->label.length; line += strlen(line) + 1) {
        if (line > label)
            buffer_add_text(&diagram->text, "\" + \"");
        add_label_line(&diagram->text, line, strlen(line), columns);
    }
    buffer_add_text(&diagram->text, "\"];\n");
    diagram->label.length = 0;
}

static size_t find_node(const struct diagram *diagram, const char *sandbox, const char *kind,
                        const char *name)
{
    AUTO_FREE char *key = heap_format("%s %s %s", kind, name ?: "", sandbox);
    return number_at(diagram->nodes, key);
}

static size_t add_node(struct diagram *diagram, const char *sandbox, const char *kind,
                       const char *name, const char *style)
{
    AUTO_FREE char *key = heap_format("%s %s %s", kind, name ?: "", sandbox);
    size_t node = json_object_size(diagram->nodes) + 1;
    json_object_set_new(diagram->nodes, key, json_integer((json_int_t)node));
    phrase_add(&diagram->text, "  n%zu", node);
    end_statement(diagram, style, strcmp(kind, "warnings") == 0 ? 3 * COLUMNS : COLUMNS);
    return node;
}

static void add_edge(struct diagram *diagram, size_t from, size_t to, const char *style)
{
    phrase_add(&diagram->text, "  n%zu -> n%zu", from, to);
    end_statement(diagram, style, COLUMNS);
}

static size_t draw_machine(struct diagram *diagram, const json_t *sandbox)
{
    const char *name = text_at(sandbox, "name");
    LABEL(diagram, "%s", name);
    LABEL(diagram, "%s", text_at(sandbox, "image"));
    if (text_at(sandbox, "kernel"))
        LABEL(diagram, "kernel %s", text_at(sandbox, "kernel"));
    if (text_at(sandbox, "modules"))
        LABEL(diagram, "modules %s", text_at(sandbox, "modules"));
    EACH (device, sandbox, "devices")
        phrase_add(&diagram->label, "%s%s", device_index ? ", " : "devices: ",
                   text_at(device, "name") ?: text_at(device, "kind"));
    buffer_add(&diagram->label, "", 1);
    if (strcmp(text_at(sandbox, "network"), "none") == 0)
        LABEL(diagram, "no network device");
    if (text_at(sandbox, "shared_pages"))
        LABEL(diagram, "shares a template's pages");
    size_t machine = add_node(diagram, name, "machine", NULL, "shape=box3d, penwidth=2");

    LABEL(diagram, "whoever runs Cordon");
    size_t owner = add_node(diagram, name, "owner", NULL, OWN);
    LABEL(diagram, "commands, stdio, cp");
    EACH (expose, sandbox, "exposes")
        LABEL(diagram, "[expose %s] port %u", text_at(expose, "name"),
              (unsigned)number_at(expose, "port"));
    add_edge(diagram, owner, machine, "dir=both");
    return machine;
}

static void draw_files(struct diagram *diagram, const json_t *sandbox, size_t machine)
{
    const char *name = text_at(sandbox, "name");
    EACH (input, sandbox, "inputs") {
        bool has_keys = number_at(json_object_get(input, "keys"), "refused") > 0;
        LABEL(diagram, "[input %s]%s", text_at(input, "name"), has_keys ? " has credentials" : "");
        LABEL(diagram, "%s", text_at(input, "from") ?: "given by --input");
        size_t node = add_node(diagram, name, "input", text_at(input, "name"),
                               has_keys ? FILES ", " ALARM : FILES);
        LABEL(diagram, "%s", text_at(input, "path"));
        add_edge(diagram, node, machine, "");
    }
    EACH (share, sandbox, "shares") {
        bool has_keys = number_at(json_object_get(share, "keys"), "refused") > 0;
        LABEL(diagram, "[share %s]%s", text_at(share, "name"), has_keys ? " has credentials" : "");
        LABEL(diagram, "%s", text_at(share, "from") ?: "given by --share");
        size_t node = add_node(diagram, name, "share", text_at(share, "name"),
                               has_keys ? FILES ", " ALARM : FILES);
        LABEL(diagram, "%s", text_at(share, "path"));
        add_edge(diagram, node, machine, true_at(share, "write") ? "dir=both" : "");
    }
    EACH (output, sandbox, "outputs") {
        LABEL(diagram, "[output %s]", text_at(output, "name"));
        LABEL(diagram, "%s", text_at(output, "to") ?: "given by --output");
        size_t node = add_node(diagram, name, "output", text_at(output, "name"), FILES);
        LABEL(diagram, "%s%s", text_at(output, "path") ?: "changes to ",
              text_at(output, "changes") ?: "");
        add_edge(diagram, machine, node, "");
    }
}

static void draw_network(struct diagram *diagram, const json_t *sandbox, size_t machine)
{
    const char *name = text_at(sandbox, "name");
    EACH (rule, sandbox, "egress") {
        LABEL(diagram, "[egress %s]", text_at(rule, "name"));
        phrase_add_destination(&diagram->label, rule);
        size_t node = add_node(diagram, name, "egress", text_at(rule, "name"), HOST);
        phrase_add_bounds(&diagram->label, rule);
        add_edge(diagram, machine, node,
                 true_at(rule, "open") ? "dir=both" : "dir=both, style=dashed");
    }
    EACH (secret, sandbox, "secrets") {
        LABEL(diagram, "[secret %s]", text_at(secret, "name"));
        LABEL(diagram, "%s%s", text_at(secret, "file") ?: "$", text_at(secret, "variable") ?: "");
        size_t node = add_node(diagram, name, "secret", text_at(secret, "name"), OWN);
        LABEL(diagram, "%s", text_at(secret, "header"));
        add_edge(diagram, node, find_node(diagram, name, "egress", text_at(secret, "egress")), "");
    }
    EACH (link, sandbox, "links") {
        size_t node = find_node(diagram, "", "link", text_at(link, "name"));
        if (!node) {
            LABEL(diagram, "[link %s]", text_at(link, "name"));
            node = add_node(diagram, "", "link", text_at(link, "name"), LINK);
        }
        phrase_add(&diagram->label, "%s", text_at(link, "host_name") ?: "");
        phrase_add_list(&diagram->label, diagram->label.length ? ", " : "", link, "aliases");
        add_edge(diagram, machine, node, "dir=both");
    }
}

static void draw_watches(struct diagram *diagram, const json_t *sandbox, size_t machine)
{
    EACH (canary, sandbox, "canaries")
        LABEL(diagram, "[canary %s] %s", text_at(canary, "name"), text_at(canary, "path"));
    EACH (tripwire, sandbox, "tripwires") {
        phrase_add(&diagram->label, "[tripwire %s] ", text_at(tripwire, "name"));
        phrase_add_tripwire(&diagram->label, tripwire);
        LABEL(diagram, "%s%s", text_at(tripwire, "notify") ? "; run " : "",
              text_at(tripwire, "notify") ?: "");
    }
    if (diagram->label.length > 0)
        add_edge(diagram, add_node(diagram, text_at(sandbox, "name"), "watches", NULL, WATCH),
                 machine, "dir=none, style=dotted");
}

static void draw_channel(struct diagram *diagram, const json_t *channel)
{
    static const struct {
        const char *kind, *from, *to, *label, *style;
    } looks[] = {
        {"files", "output", "input", "the same files", ALARM},
        {"folder", "machine", "machine", "the same folder", ALARM ", constraint=false"},
        {"host", "egress", "egress", "the same host", ALARM ", dir=both, constraint=false"},
        {"template", "machine", "machine", "shared pages",
         ALARM ", dir=both, style=dotted, constraint=false"},
    };
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        if (strcmp(looks[i].kind, text_at(channel, "kind")) != 0)
            continue;
        bool joins_machines = strcmp(looks[i].from, "machine") == 0;
        LABEL(diagram, "%s", looks[i].label);
        add_edge(diagram,
                 find_node(diagram, text_at(channel, "from"), looks[i].from,
                           joins_machines ? NULL : text_at(channel, "from_section")),
                 find_node(diagram, text_at(channel, "to"), looks[i].to,
                           joins_machines ? NULL : text_at(channel, "to_section")),
                 looks[i].style);
    }
}

static void draw_warnings(struct diagram *diagram, const json_t *explanation)
{
    size_t count = 0;
    EACH (warning, explanation, "warnings")
        if (!true_at(warning, "accepted") && count++ < WARNINGS_SHOWN)
            LABEL(diagram, "%s:%s", text_at(warning, "id"), text_at(warning, "subject"));
    if (count > WARNINGS_SHOWN)
        LABEL(diagram, "and %zu more", count - WARNINGS_SHOWN);
    if (count > 0)
        add_node(diagram, "", "warnings", NULL, "shape=note, " ALARM);
}

char *explanation_dot(const json_t *explanation)
{
    struct diagram diagram = {.nodes = json_object()};
    buffer_add_text(
        &diagram.text,
        "digraph cordon {\n"
        "  rankdir=LR;\n"
        "  node [fontname=Helvetica, fontsize=11, margin=0.15, style=filled, fillcolor=white];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n");
    EACH (sandbox, explanation, "sandboxes") {
        size_t machine = draw_machine(&diagram, sandbox);
        draw_files(&diagram, sandbox, machine);
        draw_network(&diagram, sandbox, machine);
        draw_watches(&diagram, sandbox, machine);
    }
    EACH (channel, explanation, "channels")
        draw_channel(&diagram, channel);
    draw_warnings(&diagram, explanation);
    buffer_add_text(&diagram.text, "}");
    buffer_free(&diagram.label);
    json_decref(diagram.nodes);
    return buffer_text(&diagram.text);
}
