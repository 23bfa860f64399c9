/* The dialling half's readers of untrusted streams, at every split and under damage. */
#include "jailed/dial/hello.h"
#include "jailed/dial/http_body.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/mask.h"
#include "support.h"

static void put_number(struct buffer *bytes, size_t number, size_t width)
{
    while (width-- > 0)
        buffer_add(bytes, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void put_vector(struct buffer *bytes, const void *content, size_t size, size_t width)
{
    put_number(bytes, size, width);
    buffer_add(bytes, content, size);
}

/* In records of random sizes, with the name `count` times among other extensions. */
static struct buffer make_hello(const char *name, unsigned count, size_t padding)
{
    static const uint8_t zeroes[HELLO_SIZE_MAX];
    AUTO_BUFFER struct buffer extensions = {0}, message = {0};
    put_number(&extensions, 21, 2);
    put_vector(&extensions, zeroes, padding, 2);
    for (; count > 0; count--) {
        put_number(&extensions, 0, 2);
        put_number(&extensions, strlen(name) + 5, 2);
        put_number(&extensions, strlen(name) + 3, 2);
        put_number(&extensions, 0, 1);
        put_vector(&extensions, name, strlen(name), 2);
    }
    put_number(&message, 1, 1);
    put_number(&message, 43 + extensions.length, 3);
    buffer_add(&message, zeroes, 35);
    put_vector(&message, zeroes, 2, 2);
    put_vector(&message, zeroes, 1, 1);
    put_vector(&message, buffer_bytes(&extensions), extensions.length, 2);
    struct buffer records = {0};
    while (message.length > 0) {
        size_t size = 1 + random_below(message.length < 16384 ? message.length : 16384);
        put_number(&records, 0x160301, 3);
        put_vector(&records, buffer_bytes(&message), size, 2);
        buffer_consume(&message, size);
    }
    return records;
}

/* From an exact copy, so that the sanitizer sees any read past the end. */
static enum hello_result read_hello(const struct buffer *bytes, size_t size, struct hello *hello)
{
    AUTO_FREE void *copy = memcpy(heap_zeroed(size ?: 1), buffer_bytes(bytes), size);
    return hello_read(cursor_over(copy, size), hello);
}

Test(hello, is_partial_until_its_last_byte_however_it_is_cut)
{
    for (unsigned round = 0; round < 300; round++) {
        AUTO_BUFFER struct buffer bytes = make_hello("a.test", round % 3, random_below(200));
        struct hello hello;
        size_t size = bytes.length, partial = 0;
        while (partial < size && read_hello(&bytes, partial, &hello) == HELLO_PARTIAL)
            partial++;
        cr_assert(partial == size);
        buffer_add_text(&bytes, "what follows");
        enum hello_result result = read_hello(&bytes, bytes.length, &hello);
        cr_assert(result == (round % 3 == 2 ? HELLO_MALFORMED : HELLO_WHOLE));
        if (result == HELLO_WHOLE)
            cr_assert(hello.size == size && hello.has_name == round % 3 &&
                      hello.name_size == round % 3 * 6 &&
                      memcmp(hello.name, "a.test", hello.name_size) == 0);
    }
}

Test(hello, is_bounded_in_size_and_in_its_name)
{
    AUTO_BUFFER struct buffer large = make_hello("a.test", 1, HELLO_SIZE_MAX);
    AUTO_FREE char *name = heap_format("%0256d", 0);
    AUTO_BUFFER struct buffer long_named = make_hello(name, 1, 0);
    struct hello hello;
    cr_assert(read_hello(&large, HELLO_SIZE_MAX, &hello) == HELLO_MALFORMED);
    cr_assert(read_hello(&long_named, long_named.length, &hello) == HELLO_MALFORMED);
}

Test(hello, that_is_damaged_is_read_within_its_bytes)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer bytes = make_hello("a.test", 1, random_below(8));
        buffer_bytes(&bytes)[random_below(bytes.length)] = (uint8_t)random_below(256);
        struct hello hello;
        if (read_hello(&bytes, bytes.length, &hello) == HELLO_WHOLE)
            cr_assert(hello.size <= bytes.length);
        hello_read_answer(cursor_over(buffer_bytes(&bytes), random_below(bytes.length)));
    }
}

/* Reads requests from `text`, which arrives as `first` bytes and then in pieces of `step`. Returns
 * the whole ones as they would be written again, and "!" if the rest is refused. */
static char *rewrite(const char *text, size_t first, size_t step)
{
    AUTO_BUFFER struct buffer bytes = {0}, content = {0}, written = {0};
    AUTO_HEAD struct http_head head = {0};
    struct http_head_reader reader = {0};
    struct http_body body = {0};
    enum http_result result = READ_PARTIAL;
    const char *problem;
    for (size_t size = first; result != READ_MALFORMED && (result == READ_WHOLE || *text);) {
        if (result == READ_PARTIAL) {
            size = strnlen(text, size);
            buffer_add(&bytes, text, size);
            text += size;
            size = step;
        }
        if (!head.method) {
            result = http_head_read(&reader, &bytes, &head, &problem);
            body = http_body_start(&head, head.framing);
        } else if ((result = http_body_read(&body, &bytes, &content, &problem)) == READ_WHOLE) {
            for (const char *const *name = http_fields_of_hop; *name; name++)
                http_head_remove(&head, *name);
            http_head_put(&head, &written);
            http_body_put(body.framing, &content, true, &written);
            buffer_free(&content);
            http_head_free(&head);
        }
    }
    return heap_format("%s%s", buffer_text(&written), result == READ_MALFORMED ? "!" : "");
}

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKS POST "Transfer-Encoding: chunked\r\n\r\n"

static const char pipeline[] =
    "\r\nGET /a?b HTTP/1.1\r\nHost:a.test \r\nEmpty:\r\nBlank: \t\r\nLast:\r\n\r\n" POST
    "content-length: 003\r\n\r\nabc" CHUNKS "1;a;b=c\r\nd\r\n0A\r\n0123456789\r\n0\r\nE: f\r\n\r\n";

static void assert_at_every_split(const char *text, const char *expected)
{
    for (size_t first = 0; first <= strlen(text); first++) {
        AUTO_FREE char *in_two = rewrite(text, first, SIZE_MAX / 2);
        AUTO_FREE char *by_bytes = rewrite(text, first, 1);
        cr_assert(!strcmp(in_two, expected) && !strcmp(by_bytes, expected), "%s\ngave\n%s", text,
                  in_two);
    }
}

Test(http_reader, reads_a_pipeline_alike_at_every_split)
{
    assert_at_every_split(
        pipeline, "GET /a?b HTTP/1.1\r\nHost: a.test\r\nEmpty: \r\nBlank: \r\nLast: \r\n\r\n" POST
                  "Content-Length: 3\r\n\r\nabc" CHUNKS "b\r\nd0123456789\r\n0\r\n\r\n");
}

Test(http_reader, refuses_what_two_parsers_could_read_differently)
{
    static const char *const texts[] = {
        "GET /\r\n\r\n",
        "GET  / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.2\r\n\r\n",
        "GET /a\tb HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\n\n",
        "\x16\x03\x01",
        POST "A: b\nC: d\r\n\r\n",
        POST "A: b\rC: d\r\n\r\n",
        POST "A: b\r\n c\r\n\r\n",
        POST "A : b\r\n\r\n",
        POST ": b\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\na",
        POST "Content-Length: 1, 2\r\n\r\na",
        POST "Content-Length: 1,\r\n\r\na",
        "connect / HTTP/1.1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\na",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 9223372036854775808\r\n\r\n",
        POST "Content_Length: 1\r\n\r\na",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        CHUNKS "\r\n",
        CHUNKS "0x1\r\n",
        CHUNKS "1 1\r\n",
        CHUNKS "1\na",
        CHUNKS "1\ra",
        CHUNKS "1=a\r\n",
        CHUNKS "10000000000000001\r\n",
        CHUNKS "1\r\nab\r\n",
        CHUNKS "0\r\nGET / HTTP/1.1\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_at_every_split(texts[i], "!");
}

Test(http_reader, holds_no_endless_line_or_list)
{
    AUTO_BUFFER struct buffer fields = {0};
    for (int i = 0; i <= HTTP_FIELDS_MAX; i++)
        buffer_add_text(&fields, "A: b\r\n");
    char *texts[] = {heap_format(POST "A: %0*d", HTTP_HEAD_MAX, 0),
                     heap_format(CHUNKS "1;%05000d", 0),
                     heap_format(POST "%s\r\n", buffer_text(&fields)),
                     heap_format(CHUNKS "0\r\n%s", buffer_text(&fields))};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_FREE char *text = texts[i];
        AUTO_FREE char *result = rewrite(text, 0, 1000);
        cr_assert_str_eq(result, "!");
    }
}

Test(http_reader, under_damage_ignores_splits_and_writes_what_it_reads_the_same_again)
{
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = heap_string(pipeline);
        for (uint64_t count = 1 + random_below(2); count > 0; count--)
            text[random_below(sizeof pipeline - 1)] =
                *RANDOM_OF("\r", "\n", " ", "\t", ":", ";", "0", "a", "_", "\x80", "\x01");
        AUTO_FREE char *whole = rewrite(text, sizeof pipeline, 1);
        AUTO_FREE char *pieces = rewrite(text, 0, 1 + random_below(20));
        cr_assert_str_eq(whole, pieces);
        *strchrnul(whole, '!') = '\0';
        AUTO_FREE char *again = rewrite(whole, 0, sizeof pipeline);
        cr_assert_str_eq(whole, again);
    }
}

static void random_word(char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        word[i] = *RANDOM_OF("a", "b");
    word[length] = '\0';
}

static bool begins_a_form(const struct string_list *forms, const char *text, size_t length)
{
    for (size_t i = 0; i < forms->count; i++)
        if (length < strlen(forms->items[i]) && strncmp(forms->items[i], text, length) == 0)
            return true;
    return false;
}

Test(mask, covers_every_occurrence_in_a_stream_and_holds_only_what_could_begin_one)
{
    for (int round = 0; round < 10000; round++) {
        AUTO_STRINGS struct string_list forms = {0};
        char text[41], expected[sizeof text], form[8];
        random_word(text, sizeof text - 1);
        memcpy(expected, text, sizeof text);
        for (int i = 0; i < 2; i++) {
            random_word(form, 1 + random_below(sizeof form - 1));
            string_list_add(&forms, form);
            for (const char *at = text; (at = strstr(at, form)); at++)
                memset(expected + (at - text), '*', strlen(form));
        }
        struct masker masker = {0};
        AUTO_BUFFER struct buffer passed = {0};
        for (size_t fed = 0; text[fed];) {
            AUTO_BUFFER struct buffer piece = {0};
            buffer_add(&piece, text + fed, strnlen(text + fed, random_below(6)));
            fed += piece.length;
            mask_stream(&forms, &masker, &piece, !text[fed]);
            buffer_add(&passed, buffer_bytes(&piece), piece.length);
            cr_assert(begins_a_form(&forms, text + passed.length, fed - passed.length));
        }
        cr_assert_str_eq(buffer_text(&passed), expected);
    }
}

Test(mask, knows_the_value_in_base64_json_and_a_url)
{
    AUTO_STRINGS struct string_list forms = {0};
    mask_add_forms(&forms, "sec/ret\"9");
    char text[] = "c2VjL3JldCI5 OnNlYy9yZXQiOQ== YTpzZWMvcmV0Ijk= sec/ret\\\"9 sec\\/ret\\\"9 "
                  "sec%2Fret%229";
    mask_text(&forms, text);
    cr_assert_str_eq(text, "************ On***********Q== YTp***********k= ********** *********** "
                           "*************");
}
