/* Names, addresses and paths, as pure functions: nothing here is dialled. */
#include <arpa/inet.h>

#include "lib/policy/addresses.h"
#include "lib/policy/http_path.h"
#include "lib/policy/network.h"
#include "support.h"

Test(canonical, a_name_has_one_form_and_an_odd_one_has_none)
{
    char name[HOST_NAME_SIZE];
    cr_assert(host_name_canonical("_A-1.Example.COM.", 17, name));
    cr_assert_str_eq(name, "_a-1.example.com");
    static const char *const odd[] = {
        "",          ".",     "a..test",    ".a.test",    "a.test..", "a.test\r\n",
        "a b.test",  "a%lo",  "a.test:443", "*.a.test",   "::1",      "\xc3\xa9.test",
        "127.0.0.1", "127.1", "2130706433", "0x7f000001", "0X7F.1.",  "017700000001",
        "a.test.1"};
    for (size_t i = 0; i < COUNT_OF(odd); i++)
        cr_assert(!host_name_canonical(odd[i], strlen(odd[i]), name), "%s", odd[i]);
    cr_assert(!host_name_canonical("a.test\0.b.test", 14, name));
}

Test(canonical, a_label_has_at_most_63_bytes_and_a_name_253)
{
    char text[300], name[HOST_NAME_SIZE];
    memset(text, 'a', sizeof text);
    cr_assert(host_name_canonical(text, 63, name) && !host_name_canonical(text, 64, name));
    text[63] = text[127] = text[191] = text[253] = '.';
    cr_assert(host_name_canonical(text, 254, name) && strlen(name) == 253);
    cr_assert(!host_name_canonical(text, 255, name));
}

static const char *special(const char *text)
{
    struct in6_addr address;
    if (inet_pton(AF_INET, text, &address) == 1)
        return address_special_v4(ntohl(address.s6_addr32[0]));
    cr_assert(inet_pton(AF_INET6, text, &address) == 1, "%s", text);
    return address_special_v6(&address);
}

Test(canonical, special_addresses_are_known_to_their_edges)
{
    static const char *const specials[] = {"0.0.0.0",
                                           "0.255.255.255",
                                           "10.0.0.0",
                                           "10.255.255.255",
                                           "100.64.0.0",
                                           "100.127.255.255",
                                           "127.0.0.1",
                                           "127.255.255.255",
                                           "168.63.129.16",
                                           "169.254.0.0",
                                           "169.254.169.254",
                                           "172.16.0.0",
                                           "172.31.255.255",
                                           "192.0.0.192",
                                           "192.0.2.1",
                                           "192.88.99.1",
                                           "192.168.0.0",
                                           "192.168.255.255",
                                           "198.18.0.0",
                                           "198.19.255.255",
                                           "198.51.100.1",
                                           "203.0.113.1",
                                           "224.0.0.0",
                                           "239.255.255.255",
                                           "240.0.0.0",
                                           "255.255.255.255",
                                           "::",
                                           "::1",
                                           "::11.0.0.1",
                                           "::ffff:11.0.0.1",
                                           "::ffff:0:11.0.0.1",
                                           "64:ff9b::11.0.0.1",
                                           "64:ff9b:1::1",
                                           "100::1",
                                           "2001::1",
                                           "2001:1ff::1",
                                           "2001:db8::1",
                                           "2002:b00:1::1",
                                           "2600::5efe:10.0.0.1",
                                           "2600::200:5efe:11.0.0.1",
                                           "3fff::1",
                                           "5f00::1",
                                           "fc00::1",
                                           "fd00:ec2::254",
                                           "fe80::1",
                                           "fec0::1",
                                           "ff02::1"};
    static const char *const publics[] = {
        "1.0.0.0",         "9.255.255.255", "11.0.0.0",        "100.63.255.255",  "100.128.0.0",
        "126.255.255.255", "128.0.0.0",     "168.63.129.17",   "169.253.255.255", "169.255.0.0",
        "172.15.255.255",  "172.32.0.0",    "192.0.1.0",       "192.167.255.255", "192.169.0.0",
        "198.17.255.255",  "198.20.0.0",    "223.255.255.255", "2001:200::1",     "2003::1",
        "2600::1"};
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        cr_assert(special(specials[i]), "%s", specials[i]);
    for (size_t i = 0; i < COUNT_OF(publics); i++)
        cr_assert(!special(publics[i]), "%s", publics[i]);
    cr_assert_str_eq(special("::1"), "loopback");
}

static char *normalise(const char *path)
{
    return http_path_normalise(path, strlen(path));
}

Test(canonical, a_path_has_one_form_and_a_malformed_one_has_none)
{
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/a/./b/../c", "/a/c"},
        {"/a/b/..", "/a/"},
        {"/a/.", "/a/"},
        {"/a//b/", "/a//b/"},
        {"/a/%2e%2E/%62%7e", "/b~"},
        {"/a%2fb%3f%25", "/a%2Fb%3F%25"},
        {"/caf\xc3\xa9\\x", "/caf%C3%A9%5Cx"},
        {"/a/...", "/a/..."},
        {""},
        {"a"},
        {"*"},
        {"/.."},
        {"/a/../../b"},
        {"/%"},
        {"/%4"},
        {"/%zz"},
        {"/%00"},
        {"/a b"},
        {"/a\r\n"},
        {"/a?b"},
        {"/a#b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *normal = normalise(cases[i][0]);
        cr_assert_str_eq(normal ? normal : "none", cases[i][1] ? cases[i][1] : "none");
    }
    cr_assert(!http_path_normalise("/a\0b", 4) && !http_path_normalise("/%41", 3));
}

Test(canonical, a_prefix_takes_whole_segments_and_nothing_that_might_climb_out)
{
    static const char *const inside[] = {"/p",        "/p/",      "/p/a..b",   "/p/..a",
                                         "/p/@a%2Fb", "/p/a;v=1", "/p/100%25", "/p/caf%C3%A9"};
    static const char *const outside[] = {"/",
                                          "/px",
                                          "/P/a",
                                          "/p%2Fa",
                                          "/p;a/b",
                                          "/p/..%2Fx",
                                          "/p/a%2F..%2F..%2Fx",
                                          "/p/..%5Cx",
                                          "/p/%252e%252e/x",
                                          "/p/%2525252525252e./x",
                                          "/p/..;/x",
                                          "/p/..%3B/x",
                                          "/p/..%20/x",
                                          "/p/.../x",
                                          "/p/.%09./x",
                                          "/p/..%2500/x",
                                          "/p/%C0%AE%C0%AE/x",
                                          "/p/%25u002e./x",
                                          "/p/%EF%BC%8E%EF%BC%8E/x"};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        cr_assert(http_path_has_prefix(inside[i], "/p"), "%s", inside[i]);
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        cr_assert(!http_path_has_prefix(outside[i], "/p"), "%s", outside[i]);
        cr_assert(!http_path_has_prefix(outside[i], "/p/"), "%s", outside[i]);
        cr_assert(http_path_has_prefix(outside[i], "/"), "%s", outside[i]);
    }
}

Test(canonical, a_scope_of_npms_may_be_escaped)
{
    static const char *const prefixes[] = {"/@types/", "/@types"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        cr_assert(http_path_has_prefix("/@types%2Fnode", prefixes[i]) &&
                  http_path_has_prefix("/%40types/node", prefixes[i]));
        cr_assert(!http_path_has_prefix("/@types%2F..%2Fother", prefixes[i]) &&
                  !http_path_has_prefix("/@typesx%2Fnode", prefixes[i]));
    }
    cr_assert(http_path_has_prefix("/@types%2Fnode", "/@types/node"));
    cr_assert(!http_path_has_prefix("/@types/node%2Fa", "/@types/node"));
}

/* A careless server: it decodes as often as it can, takes \ for /, and drops parameters. */
static bool server_stays_inside(const char *normal)
{
    static const char *const escapes[][2] = {
        {"%25", "%"}, {"%2e", "."}, {"%2f", "/"}, {"%5c", "/"}, {"%3b", ";"}};
    AUTO_FREE char *path = heap_string(normal);
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        for (char *found; (found = strcasestr(path, escapes[i][0]));) {
            *found = escapes[i][1][0];
            memmove(found + 1, found + 3, strlen(found + 3) + 1);
        }
    int depth = 0;
    for (char *rest = path + 1, *segment; (segment = strsep(&rest, "/"));) {
        segment[strcspn(segment, ";")] = '\0';
        depth += strcmp(segment, "..") == 0 ? -1 : *segment && strcmp(segment, ".") != 0;
        if (depth < 1)
            return false;
    }
    return strcmp(path, "/p") == 0;
}

Test(canonical, no_path_that_passes_leaves_its_prefix_on_a_careless_server)
{
    int passed = 0;
    for (int round = 0; round < 50000; round++) {
        AUTO_BUFFER struct buffer path = {0};
        buffer_add_text(&path, "/p/");
        for (uint64_t count = random_below(9); count > 0; count--)
            buffer_add_text(&path, RANDOM_OF("/", "/", ".", "..", "p", "%2e", "%2f", "%5C", "\\",
                                             ";", "%3b", "%25", "2e", "%252e", "%252f", "%"));
        AUTO_FREE char *normal = normalise(buffer_text(&path));
        AUTO_FREE char *again = normal ? normalise(normal) : NULL;
        if (normal && (!again || strcmp(normal, again) != 0))
            cr_assert_fail("%s is not normal", normal);
        if (!normal || !http_path_has_prefix(normal, "/p/"))
            continue;
        passed++;
        if (!server_stays_inside(normal))
            cr_assert_fail("%s passed", normal);
    }
    cr_assert(passed > 10000);
}
