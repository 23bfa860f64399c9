#include <sys/stat.h>

#include "host/sandbox/attempts.h"
#include "host/sandbox/tally.h"
#include "host/sandbox/watch.h"
#include "policy_text.h"

#define INPUT "[input repo]\npath = /work\n"
#define WEB "[egress web]\nhost = example.com\n"

Test(tripwire, is_read_as_people_write_it)
{
    AUTO_POLICY struct policy policy =
        parse(INPUT WEB "[TRIPWIRE t]\nWhen = Read : repo\ncount = 2\ndo = CLOSE: web\n"
                        "do = close:web\ndo = Freeze\nnotify = ./page\n");
    const struct policy_tripwire *wire = policy.tripwires.wires;
    cr_assert(trigger_matches(&wire->when, TRIGGER_READ, "repo") && wire->count == 2);
    cr_assert(!trigger_matches(&wire->when, TRIGGER_READ, "other") &&
              !trigger_matches(&wire->when, TRIGGER_CANARY, "repo"));
    cr_assert(wire->does.fate == FATE_FREEZE && wire->does.closes.count == 1);
    cr_assert(actions_close(&wire->does, "web") && !actions_close(&wire->does, "other"));
}

Test(tripwire, one_that_is_unclear_or_could_never_fire_is_refused)
{
    static const char *const cases[][2] = {
        {"[tripwire t]\ndo = kill", "has no `when`"},
        {"[tripwire t]\nwhen = denied", "has no `do`"},
        {"[tripwire t]\nwhen = secret_misuse", "did you mean secret-misuse?"},
        {"[tripwire t]\nwhen = denied:web", "takes no name"},
        {"[tripwire t]\nwhen = read:", "no name after its colon"},
        {"[tripwire t]\ndo = close", "is not an action"},
        {"[tripwire t]\ndo = close:a, close:b", "each on a line of its own"},
        {"[tripwire t]\ndo = log\ndo = kill", "both log and kill"},
        {"[tripwire t]\ncount = 0", "is not a count"},
        {INPUT "[tripwire t]\nwhen = read:rpeo\ndo = kill", "there is no [input rpeo]"},
        {"[tripwire t]\nwhen = canary\ndo = kill", "there is no [canary]"},
        {WEB "[tripwire t]\nwhen = budget:web\ndo = kill", "with a `send`"},
        {WEB "[tripwire t]\nwhen = denied\ndo = close:wbe", "closes [egress wbe], but"},
        {"[canary c]\npath = /c\n[tripwire t]\nwhen = canary:c\ncount = 2\ndo = kill",
         "comes once"},
        {"[canary c]", "has no `path`"},
        {"[canary a]\npath = /a\n[canary b]\npath = /a/b", "overlap"},
        {INPUT "[canary c]\npath = /work", "would hide [input repo]"},
        {"[output o]\npath = /out\n[canary c]\npath = /out/c", "whose copying would read it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

Test(tripwire, inputs_and_canaries_share_one_limit)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, INPUT);
    for (int i = 0; i < POLICY_SECTIONS_MAX; i++) {
        AUTO_FREE char *section = heap_format("[canary c%d]\npath = /c%d\n", i, i);
        buffer_add_text(&text, section);
    }
    assert_refused(buffer_text(&text), "at most 64 inputs and canaries");
}

#define TALLY(name, policy, imposed) \
    __attribute__((cleanup(tally_free))) struct tally name = {0}; \
    tally_add_wires(&(name), &(policy).tripwires, imposed)

Test(tally, a_tripwire_fires_once_at_its_count_over_all_that_it_matches)
{
    AUTO_POLICY struct policy policy =
        parse(INPUT "[tripwire t]\nwhen = read\ncount = 3\ndo = log");
    TALLY(tally, policy, false);
    tally_raise(&tally, TRIGGER_READ, "a", 2);
    tally_raise(&tally, TRIGGER_READ, "a", 2);
    tally_raise(&tally, TRIGGER_DENIED, NULL, 9);
    cr_assert(!tally_take_due(&tally) && tally_awaits(&tally, TRIGGER_READ, "b"));
    tally_raise(&tally, TRIGGER_READ, "b", 1);
    cr_assert(tally_take_due(&tally) && !tally_awaits(&tally, TRIGGER_READ, "b"));
    tally_raise(&tally, TRIGGER_READ, "b", 5);
    cr_assert(!tally_take_due(&tally));
}

Test(tally, only_the_policys_own_tripwire_for_that_event_sets_the_kill_aside)
{
    AUTO_POLICY struct policy policy =
        parse("[canary a]\npath = /a\n[tripwire t]\nwhen = canary:a\ndo = log");
    TALLY(own, policy, false);
    TALLY(imposed, policy, true);
    cr_assert(tally_default_fate(&own, TRIGGER_CANARY, "a") == FATE_GOES_ON);
    cr_assert(tally_default_fate(&own, TRIGGER_CANARY, "b") == FATE_KILL);
    cr_assert(tally_default_fate(&imposed, TRIGGER_CANARY, "a") == FATE_KILL);
}

Test(tally, a_restored_tripwire_fires_again_only_if_it_has_changed)
{
    AUTO_POLICY struct policy lax = parse("[tripwire t]\nwhen = denied\ndo = log");
    AUTO_POLICY struct policy strict = parse("[tripwire t]\nwhen = denied\ndo = kill");
    TALLY(before, lax, false);
    tally_raise(&before, TRIGGER_DENIED, NULL, 1);
    cr_assert(tally_take_due(&before));
    json_auto_t *saved = tally_save(&before);
    TALLY(same, lax, false);
    TALLY(changed, strict, false);
    tally_restore(&same, saved);
    tally_restore(&changed, saved);
    cr_assert(!tally_take_due(&same) && tally_take_due(&changed));
}

Test(tally, a_snapshot_cannot_disarm_a_tripwire_that_it_has_not_reached)
{
    AUTO_POLICY struct policy policy = parse("[tripwire t]\nwhen = denied\ndo = kill");
    TALLY(honest, policy, false);
    tally_raise(&honest, TRIGGER_DENIED, NULL, 1);
    tally_take_due(&honest);
    json_auto_t *saved = tally_save(&honest);
    json_object_set_new(saved, "counts", json_pack("{s[i] s{ss}}", "denied", 1, "read", "a", "b"));
    TALLY(tally, policy, false);
    tally_restore(&tally, saved);
    cr_assert(tally_awaits(&tally, TRIGGER_DENIED, NULL));
}

static struct extent extents[] = {
    {"a", S_IFREG, 4096, 10},    {"b", S_IFLNK, 8192, 3},  {"c", S_IFREG, 12288, 0},
    {"d", S_IFREG, 12288, 5000}, {"e", S_IFREG, 20480, 1},
};
static const struct packed_input inputs[] = {{.map = {extents, 4}}, {.map = {extents + 4, 1}}};

Test(watch, takes_in_the_content_of_the_chosen_inputs_files_and_carries_what_was_read)
{
    __attribute__((cleanup(watch_close))) struct watch watch = NO_WATCH;
    __attribute__((cleanup(watch_close))) struct watch restored = NO_WATCH;
    struct error error;
    cr_assert(watch_open(&watch, inputs, 2, 1, &error) && watch.table.count == 2);
    cr_assert(watch_readable_files(inputs) == 2 && watch.table.ranges[1].end == 17288);
    watch_release_range(&watch, 8192, 12289);
    cr_assert(watch.table.ranges[0].armed && !watch.table.ranges[1].armed);
    watch.files[1].read = true;
    json_auto_t *read = watch_save(&watch, 0);
    cr_assert(watch_open(&restored, inputs, 2, 3, &error) &&
              watch_restore(&restored, 0, read) == 1);
    watch_release_inputs(&restored, 2);
    const struct watched_range *ranges = restored.table.ranges;
    cr_assert(ranges[0].armed && !ranges[1].armed && !ranges[2].armed);
}

Test(watch, a_map_whose_files_overlap_is_refused)
{
    __attribute__((cleanup(watch_close))) struct watch watch = NO_WATCH;
    struct error error;
    extents[4].offset = 17287;
    cr_assert(!watch_open(&watch, inputs, 2, 3, &error));
    assert_contains(error.message, "overlap");
}

Test(attempts, a_flood_is_counted_and_not_logged, .init = enter_scratch_folder,
     .fini = leave_scratch_folder)
{
    struct audit_log audit = audit_log_new();
    struct attempts attempts = {0};
    struct error error;
    cr_assert(audit_log_open(&audit, "log", &error));
    for (int i = 0; i < 1500; i++) {
        AUTO_FREE char *host = heap_format("\xff%d.test", i);
        cr_assert(attempts_record(&attempts, &(struct attempt){.host = host, .count = 2}, &audit,
                                  &error));
    }
    cr_assert(attempts_finish(&attempts, &audit, &error) && audit.count == 1001);
    cr_assert(json_object_size(attempts.counts) == 20);
    assert_contains(file_text("log"),
                    "\"of\":\"attempt\",\"count\":1000,\"reported_by\":\"guest\"");
    json_decref(attempts.counts);
    audit_log_close(&audit);
}
