#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/sandbox/traffic.h"
#include "lib/base/descriptor.h"
#include "support.h"

static struct audit_log audit;
static struct error error;

static void open_log(void)
{
    enter_scratch_folder();
    audit = audit_log_new();
    cr_assert(audit_log_open(&audit, "log", &error));
}

static void close_log(void)
{
    audit_log_close(&audit);
    leave_scratch_folder();
}

TestSuite(traffic, .init = open_log, .fini = close_log);
TestSuite(shared_log, .init = open_log, .fini = close_log);

static json_int_t number(const json_t *record, const char *key)
{
    return json_integer_value(json_object_get(record, key));
}

/* With the chain checked. */
static json_t *read_records(void)
{
    AUTO_BUFFER struct buffer text = {0};
    json_t *records = json_array();
    cr_assert(read_file(AT_FDCWD, "log", 64 << 20, &text));
    for (char *rest = buffer_text(&text), *line; *(line = strsep(&rest, "\n"));) {
        json_t *record = json_loads(line, 0, NULL);
        size_t count = json_array_size(records);
        cr_assert(number(record, "seq") == (json_int_t)count);
        cr_assert(count == 0 ||
                  json_equal(json_object_get(record, "prev"),
                             json_object_get(json_array_get(records, count - 1), "hash")));
        json_array_append_new(records, record);
    }
    return records;
}

Test(traffic, a_flood_is_counted_with_its_bytes_and_hides_no_other_kind)
{
    enum { EVENTS = 30000 };
    struct egress_rule rule = {.name = "web"};
    struct network_policy network = {.rules = &rule, .rule_count = 1};
    struct traffic traffic = traffic_open(&network, &audit);
    static struct gateway_event event = {.kind = GATEWAY_CLOSE, .sent = 3, .received = 5};
    for (int i = 0; i < EVENTS; i++)
        cr_assert(traffic_record(&traffic, &event, &error));
    event = (struct gateway_event){.kind = GATEWAY_DENIED};
    cr_assert(traffic_record(&traffic, &event, &error) && traffic_flush(&traffic, true, &error));
    traffic_close(&traffic);

    json_auto_t *records = read_records();
    size_t count = json_array_size(records);
    const json_t *flood = json_array_get(records, count - 1);
    cr_assert_str_eq(
        json_string_value(json_object_get(json_array_get(records, count - 2), "event")), "denied");
    cr_assert(count < EVENTS && number(flood, "count") == EVENTS - (json_int_t)(count - 2));
    cr_assert(number(flood, "sent") == 3 * number(flood, "count") &&
              number(flood, "received") == 5 * number(flood, "count"));
}

Test(traffic, past_the_last_record_all_is_counted_and_the_counts_come_ever_more_seldom)
{
    struct network_policy network = {0};
    struct traffic traffic = traffic_open(&network, &audit);
    static struct gateway_event event = {.kind = GATEWAY_LOOKUP, .rule = GATEWAY_NO_RULE};
    traffic.logged = TRAFFIC_RECORDS_MAX - 1;
    for (int round = 0; round < 3; round++) {
        int64_t before = clock_now();
        for (int i = 0; i < 5; i++)
            cr_assert(traffic_record(&traffic, &event, &error));
        cr_assert(traffic.floods_due >= before + (10 * SECOND << round));
        cr_assert(traffic_flush(&traffic, true, &error));
    }
    traffic_close(&traffic);
    json_auto_t *records = read_records();
    cr_assert(json_array_size(records) == 4);
    cr_assert(number(json_array_get(records, 1), "count") == 4 &&
              number(json_array_get(records, 3), "count") == 5);
}

Test(traffic, the_summary_stays_short_whatever_is_denied)
{
    struct network_policy network = {0};
    struct traffic traffic = traffic_open(&network, &audit);
    static struct gateway_event event = {
        .kind = GATEWAY_DENIED, .rule = GATEWAY_NO_RULE, .text = "no rule"};
    for (int i = 0; i < 2000; i++) {
        snprintf(event.host, sizeof event.host, "\xff%d.test", i % 1000);
        cr_assert(traffic_record(&traffic, &event, &error));
    }
    json_auto_t *warnings = json_array();
    json_auto_t *denials = traffic_summarise(&traffic, warnings);
    traffic_close(&traffic);
    cr_assert(json_array_size(denials) == 20 && json_array_size(warnings) == 21);
    cr_assert_str_eq(json_string_value(json_array_get(warnings, 0)),
                     "denied \\xff0.test (2 times): no rule");
    cr_assert_str_eq(json_string_value(json_array_get(warnings, 20)),
                     "denied 1960 more; see the audit log");
}

Test(shared_log, writers_side_by_side_make_one_chain)
{
    enum { WRITERS = 4, EACH = 500 };
    cr_assert(audit_log_share(&audit, &error));
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() > 0)
            continue;
        for (int i = 0; i < EACH; i++)
            audit_log_write(&audit, "test", json_object(), &error);
        _exit(0);
    }
    while (wait(NULL) > 0)
        ;
    json_auto_t *records = read_records();
    cr_assert(json_array_size(records) == (size_t)WRITERS * EACH);
}

Test(shared_log,
     a_writer_that_died_before_its_write_costs_nothing_and_one_that_died_in_it_stops_all)
{
    cr_assert(audit_log_share(&audit, &error) &&
              audit_log_write(&audit, "first", json_object(), &error));
    struct audit_log other = audit;
    off_t size = lseek(audit.fd, 0, SEEK_END);
    cr_assert(audit_log_write(&other, "never", json_object(), &error) &&
              ftruncate(audit.fd, size) == 0);
    cr_assert(audit_log_write(&audit, "second", json_object(), &error));
    json_auto_t *records = read_records();
    cr_assert(json_array_size(records) == 2 && write_all(audit.fd, "{", 1));
    cr_assert(!audit_log_write(&audit, "third", json_object(), &error));
}
