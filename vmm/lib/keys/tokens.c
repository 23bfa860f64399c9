/* Credentials that have a shape of their own.
 *
 * Each is a run of at least RUN_LEAST letters, digits and a few marks, so it covers two
 * neighbouring words of eight bytes however it lies. A vector loop passes over all else, which is
 * most of any file. Within a run, a token is known by its prefix, and a key in base64 by what
 * stands before it. */
#include <ctype.h>
#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/error.h"
#include "lib/keys/shapes.h"

#define PRIVATE_KEY "a private key"

/* In the order of strcmp. */
static const struct token {
    const char *prefix;
    size_t least, most; /* bytes after it; a `most` of 0 is any number */
    const char *marks;  /* that those may have, beside letters and digits */
    const char *what;
} tokens[] = {
    {"AGE-SECRET-KEY-1", 58, 58, "", PRIVATE_KEY},
    {"AKCp", 69, 69, "", "an Artifactory token"},
    {"GOCSPX-", 28, 28, "-_", "a Google client secret"},
    /* A PEM key's first line in base64, as Kubernetes keeps it. */
    {"LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS0tLS0t", 100, 0, "+/", PRIVATE_KEY},
    {"LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEUgS0VZLS0t", 100, 0, "+/", PRIVATE_KEY},
    {"LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0t", 100, 0, "+/", PRIVATE_KEY},
    {"LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0t", 100, 0, "+/", PRIVATE_KEY},
    {"SG.", 66, 66, "-_.", "a SendGrid key"},
    {"dckr_oat_", 27, 0, "-_", "a Docker Hub token"},
    {"dckr_pat_", 27, 0, "-_", "a Docker Hub token"},
    {"dop_v1_", 64, 64, "", "a DigitalOcean token"},
    {"gho_", 36, 0, "", "a GitHub token"},
    {"ghp_", 36, 0, "", "a GitHub token"},
    {"ghr_", 36, 0, "", "a GitHub token"},
    {"ghs_", 36, 0, "", "a GitHub token"},
    {"ghu_", 36, 0, "", "a GitHub token"},
    {"github_pat_", 82, 0, "_", "a GitHub token"},
    {"gldt-", 20, 0, "-_", "a GitLab token"},
    {"glpat-", 20, 0, "-_", "a GitLab token"},
    {"glrt-", 20, 0, "-_", "a GitLab token"},
    {"gsk_", 52, 52, "", "a Groq key"},
    {"hf_", 34, 34, "", "a Hugging Face token"},
    {"hvs.", 90, 0, "-_", "a Vault token"},
    {"npm_", 36, 36, "", "an npm token"},
    {"pypi-AgE", 60, 0, "-_", "a PyPI token"},
    {"rk_live_", 24, 0, "", "a Stripe key"},
    {"rubygems_", 48, 48, "", "a RubyGems token"},
    {"sk-", 48, 48, "", "an OpenAI key"},
    {"sk-admin-", 40, 0, "-_", "an OpenAI key"},
    {"sk-ant-", 40, 0, "-_", "an Anthropic key"},
    {"sk-or-v1-", 64, 64, "", "an OpenRouter key"},
    {"sk-proj-", 40, 0, "-_", "an OpenAI key"},
    {"sk-svcacct-", 40, 0, "-_", "an OpenAI key"},
    {"sk_live_", 24, 0, "", "a Stripe key"},
    {"xapp-", 40, 0, "-", "a Slack token"},
    {"xoxb-", 40, 0, "-", "a Slack token"},
    {"xoxp-", 40, 0, "-", "a Slack token"},
    {"ya29.", 60, 0, "-_.", "a Google access token"},
};

enum { RUN_LEAST = 25, BODY_MOST = 128 }; /* no more of a token is looked at */
enum { WORD = 1, BASE64 = 2, RUN = 4 };

static const uint8_t classes[256] = {
    ['0' ... '9'] = WORD | BASE64 | RUN,
    ['A' ... 'Z'] = WORD | BASE64 | RUN,
    ['a' ... 'z'] = WORD | BASE64 | RUN,
    ['+'] = BASE64 | RUN,
    ['/'] = BASE64 | RUN,
    ['-'] = RUN,
    ['.'] = RUN,
    ['_'] = RUN,
};

static bool is(const char *byte, unsigned class)
{
    return classes[(uint8_t)*byte] & class;
}

static const char *skip(const char *next, const char *end, unsigned class, const char *marks)
{
    while (next < end && (is(next, class) || (*marks && *next && strchr(marks, *next))))
        next++;
    return next;
}

static const char *find(struct span span, const char *text)
{
    return memmem(span.start, span_size(span), text, strlen(text));
}

static struct span behind(struct span text, const char *place, size_t size)
{
    return (struct span){place - MIN(size, (size_t)(place - text.start)), place};
}

static struct span ahead(struct span text, const char *place)
{
    return (struct span){place, place + MIN(KEY_LOOK_AHEAD, (size_t)(text.end - place))};
}

bool span_has_word(struct span span, const char *const *words)
{
    for (; *words; words++)
        for (size_t i = 0, size = strlen(*words); i + size <= span_size(span); i++)
            if ((span.start[i] | 0x20) == (**words | 0x20) &&
                strncasecmp(span.start + i, *words, size) == 0)
                return true;
    return false;
}

bool span_looks_random(struct span span)
{
    static const char *const samples[] = {"example", "xxxxxx", "abcdefg", "1234567", NULL};
    bool seen[256] = {0};
    size_t distinct = 0, changes = 0;
    span.end = span.start + MIN(span_size(span), BODY_MOST);
    for (const uint8_t *next = (const uint8_t *)span.start; next < (const uint8_t *)span.end;
         next++) {
        distinct += !seen[*next];
        seen[*next] = true;
        /* Words and names seldom go from one kind of character to another. */
        changes += next + 1 < (const uint8_t *)span.end && isalnum(next[0]) && isalnum(next[1]) &&
                   next[0] >> 5 != next[1] >> 5;
    }
    return distinct >= 9 && changes * 8 >= span_size(span) && !span_has_word(span, samples);
}

/* A JSON Web Token's claims, with "system:serviceaccount:" in each of base64's three phases. */
static bool is_service_account_token(struct span rest)
{
    struct span claims = {rest.start, skip(rest.start, rest.end, WORD, "-_")};
    return claims.end < rest.end && *claims.end == '.' &&
           skip(claims.end + 1, rest.end, WORD, "-_") - claims.end > 40 &&
           (find(claims, "c3lzdGVtOnNlcnZpY2VhY2NvdW50") ||
            find(claims, "eXN0ZW06c2VydmljZWFjY291bnQ6") ||
            find(claims, "c3RlbTpzZXJ2aWNlYWNjb3Vu"));
}

static const char *find_by_prefix(struct span rest)
{
    /* For each first letter, one more than the index of its first token. */
    static uint8_t firsts[256];
    if (!firsts['A'])
        for (size_t i = COUNT_OF(tokens); i-- > 0;)
            firsts[(uint8_t)tokens[i].prefix[0]] = (uint8_t)(i + 1);

    for (size_t i = firsts[(uint8_t)*rest.start];
         i && i <= COUNT_OF(tokens) && tokens[i - 1].prefix[0] == *rest.start; i++) {
        const struct token *token = &tokens[i - 1];
        size_t length = token->prefix[1] == rest.start[1] ? strlen(token->prefix) : SIZE_MAX;
        if (length > span_size(rest) || memcmp(rest.start, token->prefix, length) != 0)
            continue;
        const char *start = rest.start + length;
        struct span body = {
            start, skip(start, start + MIN(BODY_MOST, rest.end - start), WORD, token->marks)};
        /* A scanner's own list of prefixes can be random enough as a whole, but not at its start.
         */
        if (span_size(body) >= token->least && (!token->most || span_size(body) <= token->most) &&
            span_looks_random(body) &&
            (token->least > 20 || span_looks_random((struct span){start, start + token->least})))
            return token->what;
    }
    return NULL;
}

/* A program that reads keys has their first lines too, but with no key after them. */
static bool follows_key_header(struct span before)
{
    for (const char *words; (words = find(before, " PRIVATE KEY")); before.start = words + 1) {
        struct span label = behind(before, words + 1, 24), rest = {words, before.end};
        if (find(label, "BEGIN ") && find(rest, "----") && !find(rest, "END ") &&
            !find(rest, "BEGIN ") && !memchr(rest.start, '\0', span_size(rest)))
            return true;
    }
    return false;
}

static bool has_access_key_id(struct span before)
{
    for (const char *next = before.start; next + 20 < before.end; next++)
        if ((memcmp(next, "AKIA", 4) == 0 || memcmp(next, "ASIA", 4) == 0) &&
            skip(next, before.end, WORD, "") == next + 20)
            return !find((struct span){next, next + 20}, "EXAMPLE");
    return false;
}

static bool has_both_cases(struct span span)
{
    bool upper = false, lower = false;
    for (const char *next = span.start; next < span.end && !(upper && lower); next++) {
        upper |= *next >= 'A' && *next <= 'Z';
        lower |= *next >= 'a';
    }
    return upper && lower;
}

static const char *find_by_context(struct span text, struct span base64)
{
    static const char *const aws_names[] = {"secret_access_key", "secretaccesskey", "aws_secret",
                                            "secret-access-key", NULL};
    size_t size = span_size(base64);
    if (size < 40 || !has_both_cases(base64))
        return NULL;
    struct span before = behind(text, base64.start, KEY_LOOK_BEHIND);
    struct span near = behind(text, base64.start, 32);
    if (size >= 60 && memchr(before.start, '-', span_size(before)) && follows_key_header(before) &&
        span_looks_random(base64))
        return PRIVATE_KEY;
    if (memchr(near.start, ':', span_size(near)) && find(near, "Private-Lines: "))
        return PRIVATE_KEY;
    if (size == 40 && (span_has_word(near, aws_names) || has_access_key_id(before)) &&
        span_looks_random(base64))
        return "an AWS secret key";
    /* The storage emulator's key is the same for everybody, and is in its manual. */
    if (size == 86 && find(near, "AccountKey=") && memcmp(base64.start, "Eby8vdM02x", 10) != 0 &&
        span_looks_random(base64))
        return "an Azure storage key";
    return NULL;
}

/* After \n in a quoted string, a word starts one byte into the run. */
static bool starts(struct span text, const char *place, unsigned class)
{
    return place == text.start || !is(place - 1, class) ||
           (place - 1 > text.start && place[-2] == '\\');
}

static const char *find_at(struct span text, const char *place)
{
    struct span rest = ahead(text, place);
    const char *what = starts(text, place, WORD) ? find_by_prefix(rest) : NULL;
    if (what || span_size(rest) < 40)
        return what;
    if (memcmp(place, ".eyJ", 4) == 0 &&
        is_service_account_token((struct span){place + 1, rest.end}))
        return "a Kubernetes service account's token";
    if (is(place + 39, BASE64) && is(place, BASE64) && starts(text, place, BASE64))
        return find_by_context(
            text,
            (struct span){place, skip(place, place + MIN(BODY_MOST, span_size(rest)), BASE64, "")});
    return NULL;
}

/* Tries each place in `run` that is not inside a word. */
static const char *find_in_run(struct span text, struct span run)
{
    const char *what = NULL;
    for (const char *next = run.start; !what && next < run.end;) {
        bool is_escape = next > text.start && next[-1] == '\\';
        what = find_at(text, next);
        next = is(next, WORD) && !is_escape ? skip(next, run.end, WORD, "") : next + 1;
    }
    return what;
}

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef uint64_t words2 __attribute__((vector_size(16)));

/* All ones in each byte that is of the class RUN. */
static words2 run_mask(const char *place)
{
    bytes16 bytes;
    memcpy(&bytes, place, sizeof bytes);
    return (words2)(((bytes | 0x20) - 'a' < 26) | (bytes - '-' <= '9' - '-') | (bytes == '_') |
                    (bytes == '+'));
}

/* The next place, in steps of eight, at which 16 bytes are all of a run; or `end`. */
static const char *next_long_run(const char *next, const char *end)
{
    uint64_t last = 0;
    for (; end - next >= 16; next += 16) {
        words2 mask = run_mask(next);
        if ((last & mask[0]) == UINT64_MAX)
            return next - 8;
        if ((mask[0] & mask[1]) == UINT64_MAX)
            return next;
        last = mask[1];
    }
    return last == UINT64_MAX ? next - 8 : end;
}

static const char *end_of_run(const char *next, const char *end)
{
    for (; end - next >= 16; next += 16) {
        words2 others = ~run_mask(next);
        if (others[0] | others[1])
            return next + (others[0] ? __builtin_ctzll(le64toh(others[0]))
                                     : 64 + __builtin_ctzll(le64toh(others[1]))) /
                              8;
    }
    return skip(next, end, RUN, "");
}

const char *key_find_token(struct span text, struct span part)
{
    const char *what = NULL, *end = ahead(text, part.end).end;
    for (const char *next = part.start; !what && next < part.end;) {
        const char *start = next_long_run(next, end), *stop = end_of_run(start, end);
        while (start > next && start < end && is(start - 1, RUN))
            start--;
        if (stop - start >= RUN_LEAST)
            what = find_in_run(text, (struct span){start, MIN(part.end, stop - RUN_LEAST + 1)});
        next = stop;
    }
    return what;
}
