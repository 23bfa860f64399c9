/* Passwords have no shape, so they are looked for only in files that are known to keep them. */
#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/path.h"
#include "lib/keys/shapes.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { VALUE_MAX = 512 }; /* what is looked at of one, so that no file takes quadratic time */

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static struct span until(const char *start, const char *end, const char *stops)
{
    const char *next = start;
    while (next < end && next - start < VALUE_MAX && *next && !strchr(stops, *next))
        next++;
    return (struct span){start, next};
}

static const char *past(const char *next, const char *end, const char *set)
{
    while (next < end && is_one_of(*next, set))
        next++;
    return next;
}

static bool ends_with(struct span span, const char *const *endings)
{
    for (; *endings; endings++)
        if (span_size(span) >= strlen(*endings) &&
            strncasecmp(span.end - strlen(*endings), *endings, strlen(*endings)) == 0)
            return true;
    return false;
}

static bool equals(struct span span, const char *const *words)
{
    for (; *words; words++)
        if (span_size(span) == strlen(*words) && ends_with(span, WORDS(*words)))
            return true;
    return false;
}

static bool is_random(struct span value)
{
    return span_size(value) >= 16 && span_looks_random(value);
}

/* Not a reference to a variable, a blank to fill in, a switch, or a default that everybody has. */
static bool is_real(struct span value)
{
    value.end = value.start + MIN(span_size(value), 64);
    if (span_size(value) < 4 || is_one_of(*value.start, "<{[") ||
        span_has_word(value, WORDS("${", "$(", "{{")))
        return false;
    const char *name_end = value.start + 1;
    while (name_end < value.end && (isalnum((uint8_t)*name_end) || is_one_of(*name_end, "_%")))
        name_end++;
    if (is_one_of(*value.start, "$%") && name_end == value.end)
        return false;
    return is_random(value) ||
           !(span_has_word(value, WORDS("example", "change", "your", "xxx", "placeholder", "dummy",
                                        "todo", "replace", "insert", "redacted", "fake", "sample",
                                        "...", "***", "_here", "-here")) ||
             equals(value,
                    WORDS("true", "false", "null", "none", "password", "pass", "secret", "token",
                          "test", "root", "admin", "guest", "postgres", "mysql", "x-oauth-basic")));
}

static bool has_url_with_password(struct span text)
{
    for (const char *mark; (mark = memmem(text.start, span_size(text), "://", 3));) {
        text.start = mark + 3;
        struct span authority = until(text.start, text.end, "/ \t\r\n\"'");
        struct span user = {text.start, memrchr(text.start, '@', span_size(authority))};
        const char *colon = user.end ? memchr(user.start, ':', span_size(user)) : NULL;
        if (colon && is_real((struct span){colon + 1, user.end}))
            return true;
        /* A token may stand in the user's place. */
        user.end = colon ?: user.end;
        if (user.end && span_size(user) >= 36 && is_random(user))
            return true;
    }
    return false;
}

static bool is_secret(struct span name, struct span value, bool in_comment)
{
    if (span_has_word(name, WORDS("public", "publishable")) || !is_real(value) ||
        span_has_word(value, WORDS("://")) ||
        (is_one_of(*value.start, "/.~") &&
         (*value.start != '/' || !is_random(value) || memchr(value.start, '.', span_size(value)))))
        return false;
    if (ends_with(name, WORDS("secret", "token", "password", "passwd", "passphrase", "_pass",
                              "_pwd", "_pw", "apikey", "api_key", "api-key", "secret_key",
                              "private_key", "access_key", "_auth")) ||
        (equals(name, WORDS("auth")) && span_size(value) >= 12))
        return !in_comment || is_random(value);
    return is_random(value) &&
           (ends_with(name, WORDS("key", "auth", "credentials", "_pat", "key-data")) ||
            span_has_word(name, WORDS("secret", "password", "token")));
}

/* NAME = VALUE or NAME: VALUE, which is near enough for the shell, INI, TOML, YAML and JSON. */
static bool has_secret_setting(struct span text)
{
    bool in_comment = false;
    for (const char *next = text.start; next < text.end; next++) {
        bool starts_word = next == text.start || is_one_of(next[-1], " \t\n");
        in_comment = *next != '\n' && (in_comment || (starts_word && is_one_of(*next, "#;")));
        if (*next != '=' && *next != ':')
            continue;
        struct span name = {next, next};
        while (name.end > text.start && is_one_of(name.end[-1], " \t\"'"))
            name.end--;
        for (name.start = name.end; name.start > text.start && (isalnum((uint8_t)name.start[-1]) ||
                                                                is_one_of(name.start[-1], "_-."));)
            name.start--;
        const char *start = past(next + 1, text.end, " \t");
        bool quoted = start < text.end && is_one_of(*start, "\"'");
        if (span_size(name) > 0 &&
            is_secret(name,
                      quoted ? until(start + 1, text.end, (char[]){*start, '\n', '\0'})
                             : until(start, text.end, " \t\r\n,"),
                      in_comment))
            return true;
    }
    return false;
}

/* Whether one of the words stands before something real. */
static bool has_value_after(struct span text, const char *const *words)
{
    struct span last = {text.start, text.start};
    for (const char *next = text.start; (next = past(next, text.end, " \t\r\n\"")) < text.end;) {
        struct span word = until(next, text.end, *next == '#' ? "\n" : " \t\r\n\"");
        if (equals(last, words) && is_real(word))
            return true;
        last = word;
        next = MAX(word.end, next + 1);
    }
    return false;
}

static const char *find_in_settings(struct span text)
{
    if (has_url_with_password(text))
        return "a URL with a password";
    return has_secret_setting(text) ? "a password or a token" : NULL;
}

static const char *find_in_git_config(struct span text)
{
    if (span_has_word(text, WORDS("extraheader")) &&
        has_value_after(text, WORDS("basic", "bearer", "token")))
        return "a header with a token";
    return find_in_settings(text);
}

static const char *find_in_netrc(struct span text)
{
    return has_value_after(text, WORDS("password")) ? "a password" : NULL;
}

static const char *find_in_pgpass(struct span text)
{
    for (const char *next = text.start; (next = past(next, text.end, "\r\n")) < text.end;) {
        struct span line = until(next, text.end, "\r\n");
        const char *colon = memrchr(line.start, ':', span_size(line));
        if (*next != '#' && colon && is_real((struct span){colon + 1, line.end}))
            return "a password";
        next = MAX(line.end, next + 1);
    }
    return NULL;
}

static const char *find_bare_token(struct span text)
{
    struct span word = until(text.start, text.end, " \t\r\n");
    return is_random(word) && past(word.end, text.end, " \t\r\n") == text.end ? "a token" : NULL;
}

/* A DER sequence that starts with a version: 0 for a key in PKCS #1 or #8, 3 for PKCS #12. */
static const char *find_binary_key(struct span head)
{
    const uint8_t *bytes = (const uint8_t *)head.start;
    if (span_size(head) < 48 || bytes[0] != 0x30 || bytes[1] == 0x80 || bytes[1] > 0x82)
        return NULL;
    size_t header = bytes[1] < 0x80 ? 2 : bytes[1] - 0x7eU;
    size_t length = header == 4 ? (size_t)(bytes[2] << 8 | bytes[3]) : bytes[header - 1];
    const uint8_t *version = bytes + header, *next = version + 3;
    if (header + length != span_size(head) || version[0] != 2 || version[1] != 1)
        return NULL;
    /* A certificate request starts so too, but one level down. */
    if (version[2] == 0 && (next[0] == 2 || (next[0] == 0x30 && next[2] == 6)))
        return "a private key";
    if (version[2] == 1 && next[0] == 4)
        return "a private key";
    return version[2] == 3 && next[0] == 0x30 ? "a key store" : NULL;
}

const char *key_find_setting(const char *path, struct span head)
{
    struct span whole = {path, path + strlen(path)}, name = {path_name(path), whole.end};
    if (ends_with(whole, WORDS(".example", ".sample", ".template", ".dist", ".tpl", "example.env",
                               "sample.env", "template.env")))
        return NULL;
    if (ends_with(whole, WORDS(".git/config", "/.gitconfig", "/git/config", "/.gitmodules",
                               "/config.worktree", "/.git-credentials")) ||
        (equals(name, WORDS("config")) && strstr(path, "/.git/")))
        return find_in_git_config(head);
    if (equals(name, WORDS(".netrc", "_netrc")))
        return find_in_netrc(head);
    if (equals(name, WORDS(".pgpass")))
        return find_in_pgpass(head);
    if (equals(name, WORDS(".vault-token", "token", ".token")))
        return find_bare_token(head);
    if (strncmp(name.start, ".env.", 5) == 0 ||
        ends_with(whole,
                  WORDS(".env", "/.envrc", "/.npmrc", "/.yarnrc.yml", "/.pypirc", "/pip.conf",
                        "/.docker/config.json", "/.dockercfg", "/.dockerconfigjson", "/auth.json",
                        "/.kube/config", "kubeconfig", "kubeconfig.yaml", "/credentials",
                        "/credentials.toml", "credentials.json", "/credentials.tfrc.json",
                        "/.terraformrc", "/.aws/config", "/.s3cfg", "/.boto", "/.my.cnf",
                        "/rclone.conf", "/gh/hosts.yml", "/.gradle/gradle.properties")))
        return find_in_settings(head);
    return find_binary_key(head);
}
