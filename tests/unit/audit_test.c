#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/audit/log.h"
#include "lib/formats/json.h"
#include "support.h"

TestSuite(audit, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define AUTO_LOG __attribute__((cleanup(audit_log_close)))

static struct error error;

Test(audit, text_cannot_forge_a_record_or_a_field)
{
    AUTO_LOG struct audit_log log = audit_log_new();
    cr_assert(audit_log_open(&log, "log", &error));
    cr_assert(audit_log_write(
        &log, "exec", json_pack("{so si}", "text", json_text("a\"}\n{\033\xff\u00e9"), "seq", 99),
        &error));
    const char *text = file_text("log");
    cr_assert(strchr(text, '\n') == text + strlen(text) - 1);
    assert_contains(text, "\"seq\":0,");
    assert_contains(text, "\"text\":\"a\\\"}\\n{\\u001B\\\\xff\\u00E9\"");
}

Test(audit, never_takes_a_file_that_has_content_or_another_writer)
{
    AUTO_LOG struct audit_log first = audit_log_new();
    AUTO_LOG struct audit_log second = audit_log_new();
    put_file("old", "precious");
    cr_assert(!audit_log_open(&second, "old", &error) &&
              !audit_log_open(&second, "/dev/null", &error));
    cr_assert(audit_log_open(&first, "log", &error) && !audit_log_open(&second, "log", &error));
    cr_assert_str_eq(file_text("old"), "precious");
}

Test(audit, keeps_no_part_of_a_record_that_failed_and_writes_nothing_after_it)
{
    AUTO_LOG struct audit_log log = audit_log_new();
    struct rlimit usual;
    cr_assert(audit_log_open(&log, "log", &error) && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, usual.rlim_max});
    bool written = audit_log_write(&log, "start", json_object(), &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_assert(!written && !audit_log_write(&log, "end", json_object(), &error) &&
              strlen(file_text("log")) == 0);
    assert_contains(error.message, "File too large");
}

static void die_at_once(int number)
{
    raise(SIGKILL);
}

Test(audit, a_member_that_is_killed_halfway_through_a_record_costs_the_others_nothing)
{
    AUTO_LOG struct audit_log log = audit_log_new();
    cr_assert(audit_log_open(&log, "log", &error) && audit_log_share(&log, &error) &&
              audit_log_write(&log, "start", json_object(), &error));
    size_t whole = strlen(file_text("log"));
    pid_t member = fork();
    if (member == 0) {
        signal(SIGXFSZ, die_at_once);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){whole + 20, whole + 20});
        _exit(audit_log_write(&log, "exec", json_object(), &error));
    }
    cr_assert(waitpid(member, NULL, 0) == member && strlen(file_text("log")) == whole + 20);
    cr_assert(audit_log_write(&log, "end", json_object(), &error));
    json_auto_t *next = json_loads(file_text("log") + whole, 0, NULL);
    cr_assert(json_integer_value(json_object_get(next, "seq")) == 1);
}
