#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/policy.h"
#include "lib/policy/reading.h"
#include "support.h"

TestSuite(host_paths, .init = enter_scratch_folder, .fini = leave_scratch_folder);

static struct error error;

static bool check(const char *text)
{
    put_file("policies/p.ini", text);
    AUTO_POLICY struct policy policy = policy_default();
    AUTO_FREE char *state = path_resolve("home/state");
    cr_assert(policy_read(&policy, "policies/p.ini", &error), "%s", error.message);
    return policy_check_paths(&policy, &(struct string_list){&state, 1}, &error);
}

Test(host_paths, start_from_the_policys_folder)
{
    put_file("task/file", "");
    cr_assert(check("[input a]\nfrom = ../task\npath = /w"));
    cr_assert(!check("\n[input a]\nfrom = task\npath = /w"));
    assert_contains(error.message, "policies/p.ini:2: [input a]: cannot read");
}

Test(host_paths, an_output_goes_only_where_it_overwrites_nothing)
{
    put_file("full/file", "x");
    put_file("old.patch", "x");
    cr_assert(mkdir("empty", 0755) == 0 && symlink("home", "link") == 0 &&
              mkdir("home", 0755) == 0);
    cr_assert(check("[output o]\npath = /o\nto = ../empty") &&
              check("[output o]\npath = /o\nto = new/deep"));
    static const char *const cases[][2] = {
        {"[output o]\npath = /o", "it has no `to`"},
        {"[output o]\npath = /o\nto = ../full", "not new or empty"},
        {"[output o]\npath = /o\nto = .", "not new or empty"},
        {"[output o]\npath = /o\nto = ../full/file", "not new or empty"},
        {"[output o]\npath = /o\nto = ../home", "Cordon's own"},
        {"[output o]\npath = /o\nto = ../link/state/audit", "Cordon's own"},
        {"[output o]\npath = /o\nto = x\n[output p]\npath = /p\nto = x/y", "overlaps"},
        {"[input a]\nfrom = ../empty\npath = /w\n[output o]\npath = /w\nto = ../empty",
         "never changes"},
        {"[input a]\nfrom = ../full\npath = /w\n[output o]\nchanges = a\nto = ../old.patch",
         "not new or empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(!check(cases[i][0]), "accepted %s", cases[i][0]);
        assert_contains(error.message, cases[i][1]);
    }
}

#define WITH_SECRET(file) \
    "[egress api]\nhost = api.test\nca = trust/ca.pem\n" \
    "[secret KEY]\negress = api\nfrom = file:" file "\n"

Test(host_paths, no_input_holds_a_secrets_file_by_any_name)
{
    put_file("task/keys/key", "x");
    put_file("task-keys/key", "x");
    cr_assert(symlink("task/keys", "link") == 0);
    cr_assert(check(WITH_SECRET("../task-keys/key") "[input a]\nfrom = ../task\npath = /w"));
    static const char *const texts[] = {
        WITH_SECRET("../task/keys/key") "[input a]\nfrom = ../task\npath = /w\nexclude = keys",
        WITH_SECRET("../link/key") "[input a]\nfrom = ../task\npath = /w",
        WITH_SECRET("../task/keys/key") "[input a]\nfrom = ../link/key\npath = /w",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        cr_assert(!check(texts[i]), "accepted %s", texts[i]);
        assert_contains(error.message, "p.ini:4: [secret KEY]: [input a] holds");
    }
}

Test(host_paths, no_output_would_hold_a_ca_or_a_secrets_file)
{
    cr_assert(check(WITH_SECRET("keys/key") "[output o]\npath = /o\nto = results"));
    cr_assert(!check(WITH_SECRET("keys/key") "[output o]\npath = /o\nto = keys"));
    assert_contains(error.message, "keys/key, which the policy trusts");
    cr_assert(!check(WITH_SECRET("keys/key") "[output o]\npath = /o\nto = ./trust"));
    assert_contains(error.message, "trust/ca.pem, which the policy trusts");
}

Test(host_paths, a_flag_sets_only_a_section_that_the_policy_declares)
{
    put_file("p.ini", "[input repo]\npath = /w");
    AUTO_POLICY struct policy policy = policy_default();
    cr_assert(policy_read(&policy, "p.ini", &error) &&
              policy_set_input_path(&policy, "repo=/a=b", &error));
    cr_assert_str_eq(policy.inputs[0].from, "/a=b");
    cr_assert(!policy_set_input_path(&policy, "rep=/a", &error) &&
              !policy_set_output_path(&policy, "repo=/a", &error));
    assert_contains(error.message, "the policy has no [output repo]");
}

Test(host_paths, the_ceiling_waives_only_what_it_names_and_fails_closed)
{
    struct waivers waivers;
    cr_assert(ceiling_read("ceiling.ini", &waivers, &error) && !waivers.namespaces &&
              !waivers.landlock);
    put_file("ceiling.ini", "[host]\nwaive = Landlock");
    cr_assert(ceiling_read("ceiling.ini", &waivers, &error) && !waivers.namespaces &&
              waivers.landlock);
    put_file("ceiling.ini", "[host]\nwaive = seccomp");
    cr_assert(!ceiling_read("ceiling.ini", &waivers, &error));
    put_file("ceiling.ini", "[tripwire leak]");
    cr_assert(!ceiling_read("ceiling.ini", &waivers, &error));
    cr_assert(symlink("nowhere", "dangling.ini") == 0 &&
              !ceiling_read("dangling.ini", &waivers, &error));
}
