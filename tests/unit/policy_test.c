#include "lib/base/clock.h"
#include "lib/policy/lines.h"
#include "lib/policy/policy.h"
#include "lib/policy/units.h"
#include "policy_text.h"

static struct error error;

Test(policy, empty_or_all_comments_gives_the_defaults)
{
    static const char *const texts[] = {"", "\n\n", "# [egress all]\n; public = yes",
                                        "\xef\xbb\xbf", "[machine]\n[limits]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_POLICY struct policy policy = parse(texts[i]);
        cr_assert_str_eq(policy.image, "cordon/base");
        cr_assert(policy.cpus == 1 && policy.memory == 512 * MIB && policy.disk == 8 * GIB);
        cr_assert(!policy.kernel && !policy.time_limit && !policy.output_limit &&
                  !policy.input_count && !policy.output_count);
    }
}

Test(policy, refuses_with_file_line_cause_and_fix)
{
    static const char *const cases[][2] = {
        {"[machine]\nmemroy = 1G",
         "p.ini:2: [machine] has no key `memroy`; did you mean `memory`?"},
        {"[machine]\ntime = 1m", "p.ini:2: [machine] has no key `time`; put it under [limits]"},
        {"cpus = 2", "p.ini:1: `cpus` comes before any section; put it under [machine]"},
        {"\n[limit]", "p.ini:2: there is no section [limit]; did you mean [limits]?"},
        {"[network]", "there is no section [network]; use one of [machine] [limits] [input NAME]"},
        {"[machine]\ncpus = 1\n\ncpus = 2", "p.ini:4: `cpus` was already set on line 2"},
        {"[machine]\n[limits]\n[Machine]", "p.ini:3: [machine] appears twice"},
        {"[machine] cpus = 2", "p.ini:1: there is text after the section's header"},
        {"[machine", "p.ini:1: the section's header has no closing ]"},
        {"[machine big]", "takes no name"},
        {"[input]", "[input] needs a name"},
        {"[input a b]", "cannot be a section's name"},
        {"[machine]\nmemory = 512", "p.ini:2: memory: 512 has no unit; write 512M or 512G"},
        {"[machine]\nmemory = 1,5G", "1,5G is not a size"},
        {"[machine]\nmemory = -1G", "is not a size"},
        {"[machine]\nmemory = 1M", "out of range; give from 64M to 256G"},
        {"[machine]\ndisk = 99999999999999999T", "is too large"},
        {"[machine]\nmemory =", "`memory` has no value"},
        {"[machine]\nmemory = # 1G", "`memory` has no value"},
        {"[machine]\nmemory 1G", "p.ini:2: this is not a section's header, a key or a comment"},
        {"[machine]\ncpus = 0", "a whole number from 1 to 64"},
        {"[machine]\ncpus = 1.5", "a whole number from 1 to 64"},
        {"[machine]\ncpus = 4294967297", "a whole number from 1 to 64"},
        {"[machine]\nimage = \"a", "a quote is not closed"},
        {"[machine]\nimage = \"a\" b", "text after the closing quote"},
        {"[machine]\nimage = \u201ca\u201d", "curly quotes"},
        {"[machine]\nimage = base#note", "with a space before any comment"},
        {"[machine]\nimage = a\033b", "control character"},
        {"[machine]\nsharing = yes", "write templates or none"},
        {"[machine]\n# note\rcpus = 2\n", "p.ini:2: this line has a carriage return inside it"},
        {"[limits]\ntime = 10", "10 has no unit; write 10s for seconds or 10m for minutes"},
        {"[limits]\ntime = 0s", "is zero"},
        {"[limits]\ntime = 5m1h", "is not a duration"},
        {"[input a]", "p.ini:1: [input a] has no `path`"},
        {"[input a]\npath = work", "not an absolute path"},
        {"[input a]\npath = /", "the guest's root"},
        {"[input a]\npath = /work/../proc", "has .. in it"},
        {"[input a]\npath = //dev/shm", "belongs to the guest's kernel"},
        {"[input a]\npath = /w\nexclude = ./.env", "write /.env"},
        {"[input a]\npath = /w\nexclude = .env, key.pem", "looks like a list"},
        {"[input a]\npath = /w\n[input b]\npath = /w/",
         "p.ini:3: [input a] and [input b] are both at /w"},
        {"[output o]\nto = x", "needs one of `path` and `changes`"},
        {"[input a]\npath = /w\n[output o]\npath = /o\nchanges = a",
         "needs one of `path` and `changes`"},
        {"[output o]\nchanges = repo", "there is no [input repo]"},
        {"[input a]\npath = /w\n[input b]\npath = /w/b\n[output o]\nchanges = a",
         "[input b] lies inside [input a]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

Test(policy, a_rate_is_in_bytes_a_second_and_never_in_bits)
{
    static const char *const same[] = {"10M/s",       "10M",    "10 MB/s",
                                       "10MiB / sec", "10mb/S", "10240K"};
    static const char *const refused[][2] = {
        {"network_rate = 10Mb/s", "looks like bits"},
        {"network_rate = 10 mbps", "looks like bits"},
        {"network_rate = 1Gbit/s", "looks like bits"},
        {"disk_rate = 10", "not a rate"},
        {"disk_rate = 10M/min", "not a rate"},
        {"disk_rate = 0M/s", "not a rate"},
        {"disk_rate = /s", "not a rate"},
        {"disk_rate = 63K/s", "from 64K/s to 1T/s"},
        {"disk_rate = 2T/s", "out of range"},
        {"disk_iops = 0", "from 10 to"},
        {"disk_iops = 1,000", "a whole number"},
    };
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        AUTO_FREE char *text = heap_format(
            "[limits]\ndisk_rate = %s\nnetwork_rate = None\ndisk_iops = 500/s", same[i]);
        AUTO_POLICY struct policy policy = parse(text);
        cr_assert(policy.rates.disk_bytes == 10 * MIB && policy.rates.network_bytes == 0 &&
                      policy.rates.disk_operations == 500,
                  "%s", same[i]);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        AUTO_FREE char *text = heap_format("[limits]\n%s", refused[i][0]);
        assert_refused(text, refused[i][1]);
    }
}

Test(policy, the_tail_of_a_long_comment_never_becomes_a_key)
{
    for (int padding = 0; padding < 5000; padding++) {
        AUTO_FREE char *text = heap_format("[machine]\n#%*scpus = 7\n", padding, "");
        AUTO_POLICY struct policy policy;
        bool fits = 1 + padding + 8 <= INI_LINE_MAX;
        cr_assert(parse_bytes(&policy, text, strlen(text), &error) == fits && policy.cpus == 1);
    }
    assert_contains(error.message, "p.ini:2: this line is longer than 4096 bytes");
}

Test(policy, long_values_and_section_names_are_kept_whole)
{
    AUTO_FREE char *text =
        heap_format("[input %060d1]\npath = /%03000d\n[input %060d2]\npath = /b", 0, 0, 0);
    AUTO_POLICY struct policy policy = parse(text);
    cr_assert(policy.input_count == 2 && strlen(policy.inputs[0].name) == 61 &&
              strlen(policy.inputs[0].path) == 3001);
}

Test(policy, a_nul_does_not_end_a_line)
{
    static const char text[] = "[machine]\ncpus = 1\0 and more\n";
    AUTO_POLICY struct policy policy;
    cr_assert(!parse_bytes(&policy, text, sizeof text - 1, &error));
    assert_contains(error.message, "p.ini:2: this line has a NUL byte");
}

Test(policy, comment_marks_inside_a_value_are_part_of_it)
{
    AUTO_POLICY struct policy policy =
        parse("[input a]\npath = /c#;d ; note\nfrom = 'x # y' # note");
    cr_assert_str_eq(policy.inputs[0].path, "/c#;d");
    cr_assert_str_eq(policy.inputs[0].from, "/home/x # y");
}

Test(policy, has_at_most_64_inputs)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i <= POLICY_SECTIONS_MAX; i++) {
        AUTO_FREE char *section = heap_format("[input i%d]\npath = /%d\n", i, i);
        buffer_add_text(&text, section);
    }
    assert_refused(buffer_text(&text), "p.ini:129: a policy has at most 64 sections");
}

static void add_line(struct buffer *text, const char *ending, const char *key, const char *value)
{
    const char *quote = RANDOM_OF("", "", "\"", "'");
    AUTO_FREE char *line =
        value ? heap_format("%s%s%s%s%s", key, RANDOM_OF("=", " = ", "\t=\t", ": ", " =\u00a0"),
                            quote, value, quote)
              : heap_string(key);
    for (size_t i = 0; i < strcspn(key, " ") && random_below(2); i++)
        line[i] = (char)(line[i] >= 'a' && line[i] <= 'z' ? line[i] - 32 : line[i]);
    buffer_add_text(text, RANDOM_OF("", "", "  ", "\t"));
    buffer_add_text(text, line);
    buffer_add_text(text, RANDOM_OF("", "", "  ", " # cpus = 9", "\t; it's [egress]"));
    buffer_add_text(text, ending);
    if (random_below(4) == 0) {
        buffer_add_text(text, RANDOM_OF("", " ", "# caf\xe9", "  ; memory = 2G"));
        buffer_add_text(text, ending);
    }
}

static void write_as_people_do(struct buffer *text)
{
    const char *ending = RANDOM_OF("\n", "\r\n");
    const char *const lines[][2] = {
        {"[machine]"},
        {"image", "cordon/debian"},
        {"cpus", RANDOM_OF("2", "02", "2.0")},
        {"memory", RANDOM_OF("512M", "512 MB", "512MiB", "0.5G", ".5 gb", "524288k")},
        {"sharing", RANDOM_OF("none", "None")},
        {"[limits]"},
        {"time", RANDOM_OF("90s", "1.5 min", "1m30s", "1 Minute 30 seconds", "90000ms")},
        {"output", RANDOM_OF("none", "NONE")},
        {RANDOM_OF("[input Repo]", "[input  Repo ]", "[input \"Repo\"]")},
        {"from", "mes donn\u00e9es/t\u00e2che"},
        {"path", RANDOM_OF("/work", "/work/", "//work/.")},
        {"exclude", ".env"},
        {"exclude", "*.pem"},
        {"[output out]"},
        {"changes", "Repo"},
        {"to", "/results"},
    };
    buffer_add_text(text, RANDOM_OF("", "\xef\xbb\xbf"));
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        add_line(text, ending, lines[i][0], lines[i][1]);
}

Test(policy, means_the_same_however_it_is_saved)
{
    for (int round = 0; round < 3000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        write_as_people_do(&text);
        AUTO_POLICY struct policy policy = parse(buffer_text(&text));
        const struct policy_input *input = policy.inputs;
        cr_assert(strcmp(policy.image, "cordon/debian") == 0 && policy.cpus == 2 &&
                      policy.memory == 512 * MIB && !policy.shares_templates &&
                      policy.time_limit == 90 * SECOND && policy.output_limit == 0 &&
                      policy.input_count == 1 &&
                      strcmp(input->from, "/home/mes donn\u00e9es/t\u00e2che") == 0 &&
                      strcmp(input->path, "/work") == 0 && input->exclude.count == 2 &&
                      strcmp(input->exclude.items[1], "*.pem") == 0 && policy.output_count == 1 &&
                      strcmp(policy.outputs[0].to, "/results") == 0 &&
                      policy.outputs[0].size == GIB,
                  "misread:\n%s", buffer_text(&text));
    }
}

Test(policy, when_damaged_is_refused_at_a_line_or_still_within_bounds)
{
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        write_as_people_do(&text);
        for (uint64_t damage = 1 + random_below(3); damage > 0; damage--)
            text.storage[random_below(text.length)] =
                random_below(2) ? (uint8_t)random_below(256)
                                : (uint8_t) "\n[]=#\"' 9."[random_below(10)];
        AUTO_POLICY struct policy policy;
        bool good = parse_bytes(&policy, (const char *)text.storage, text.length, &error);
        refused += !good;
        if (good ? policy.cpus < 1 || policy.cpus > 64 || policy.memory < 64 * MIB ||
                       policy.memory % MIB || policy.time_limit < 0
                 : strncmp(error.message, "p.ini:", 6) != 0 || !strchr(error.message, ';'))
            cr_assert_fail("%s\nin:\n%s", good ? "accepted" : error.message, buffer_text(&text));
    }
    cr_assert(refused > 5000 && refused < 20000);
}

Test(policy, an_exposed_port_is_found_by_its_name_before_its_number)
{
    AUTO_POLICY struct policy policy =
        parse("[expose site]\nport = 3000\n[Expose 3000]\nPORT = \"80\" # web");
    cr_assert(policy_find_expose(&policy, "site")->port == 3000 &&
              policy_find_expose(&policy, "80")->port == 80);
    cr_assert(policy_find_expose(&policy, "3000")->port == 80 &&
              !policy_find_expose(&policy, "22"));
    assert_refused("[expose site]", "p.ini:1: [expose site] has no `port`");
    static const char *const ports[] = {"0",       "65536", "4294967376", "-1",
                                        "8080:80", "80-90", "any"};
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        AUTO_FREE char *text = heap_format("[expose site]\nport = %s", ports[i]);
        assert_refused(text, "is not a TCP port");
    }
}
