#include "init/account.h"

#include <unistd.h>

#include "support.h"

TestSuite(account, .init = enter_scratch_folder, .fini = leave_scratch_folder);

Test(account, is_found_as_docker_finds_it)
{
    static const struct {
        const char *spelling;
        uid_t uid;
        gid_t gid;
        size_t groups;
        const char *home;
    } cases[] = {
        {"", 0, 0, 1, "/root"},
        {"dev", 1000, 100, 2, "/home/dev"},
        {"1000", 1000, 100, 2, "/home/dev"},
        {"dev:audio", 1000, 29, 1, "/home/dev"},
        {"4242", 4242, 0, 1, "/"},
        {"4242:7", 4242, 7, 1, "/"},
    };
    struct account account;
    struct error error;
    put_file("users", "root:x:0:0::/root:/bin/sh\ndev:x:1000:100::/home/dev:/bin/sh\n");
    put_file("etc/group", "users:x:100:\naudio:x:29:other,dev\n");
    cr_assert(symlink("/users", "etc/passwd") == 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(account_find(".", cases[i].spelling, &account, &error), "%s", error.message);
        cr_assert(account.uid == cases[i].uid && account.gid == cases[i].gid &&
                      account.group_count == cases[i].groups,
                  "%s", cases[i].spelling);
        cr_assert_str_eq(account.home, cases[i].home);
    }
    cr_assert(!account_find(".", "nobody", &account, &error) &&
              !account_find(".", "dev:nogroup", &account, &error) &&
              !account_find(".", "4294967296", &account, &error));
}
