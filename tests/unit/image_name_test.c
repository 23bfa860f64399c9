#include "lib/formats/image_name.h"
#include "support.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(image_name, has_one_spelling)
{
    static const char *const cases[][2] = {
        {"alpine", "alpine:latest"},
        {"library/alpine:3.20", "alpine:3.20"},
        {"library/team/app", "library/team/app:latest"},
        {"team/eval.x86_64.app__app-11--2:V_1", "team/eval.x86_64.app__app-11--2:V_1"},
        {"Registry.example.com:5000/app", "Registry.example.com:5000/app:latest"},
        {"localhost:5000", "localhost:5000"},
        {"[::1]:5000/app:1", "[::1]:5000/app:1"},
        {"example.com:443/app:1@sha256:" HEX, "example.com:443/app@sha256:" HEX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {""};
        AUTO_FREE char *canonical = image_name_canonical(cases[i][0], &error);
        cr_assert(canonical && strcmp(canonical, cases[i][1]) == 0, "%s: %s", cases[i][0],
                  canonical ?: error.message);
    }
}

Test(image_name, is_refused_where_docker_would_refuse_it)
{
    static const char *const cases[] = {
        "",
        "App",
        "app:",
        "app:-1",
        "app:a:b",
        "-app",
        "app-",
        "a//b",
        "a/",
        "/a",
        "../a",
        "a/../b",
        "a___b",
        "a b",
        "a\033",
        "host:x/app",
        "host:/app",
        "[::1/app",
        "docker://app",
        "app@",
        "app@sha256:abc",
        "app@md5:" HEX,
        "app:x" HEX HEX,
        HEX HEX HEX HEX,
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert(!image_name_canonical(cases[i], &error), "%s", cases[i]);
        assert_contains(error.message, "is not an image's name; ");
    }
}

Test(image_name, is_on_loopback_only_if_its_host_can_be_nothing_else)
{
    static const char *const near[] = {"localhost/a:1", "localhost:5000/a:1", "127.0.0.1:80/a:1",
                                       "127.9.9.9/a:1", "[::1]:5000/a:1"};
    static const char *const far[] = {
        "localhost:1",   "127.0.0.1:1", "localhost.example.com/a:1", "127.0.0.1.test/a:1",
        "192.0.2.1/a:1", "[::12]/a:1",  "team/localhost:1"};
    for (size_t i = 0; i < COUNT_OF(near); i++)
        cr_assert(image_name_is_on_loopback(near[i]), "%s", near[i]);
    for (size_t i = 0; i < COUNT_OF(far); i++)
        cr_assert(!image_name_is_on_loopback(far[i]), "%s", far[i]);
}
