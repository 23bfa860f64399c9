#include "host/service/duty.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "host/sandbox/result.h"
#include "host/service/entry.h"
#include "host/service/serve.h"
#include "lib/base/descriptor.h"

/* If the caller has gone by now, nobody would learn the sandbox's name. */
static bool leave_caller(struct service *service, int news)
{
    struct error error;
    if (!service_link_socket(service, &error) ||
        !service_publish(service, "running", NULL, &error) ||
        !((chdir("/") == 0 && prctl(PR_SET_PDEATHSIG, 0) == 0 && write_all(news, "", 1)) ||
          fail_errno(&error, "cannot leave the command that started it"))) {
        service_end(service, outcome_of_error(&error));
        return false;
    }
    descriptor_release(STDERR_FILENO);
    close(news);
    return true;
}

static int last(struct service *service, int news)
{
    struct run *run = &service->run;
    struct error ignored;
    service->kinds = usual_kinds;
    bool ready = run_start(run) && leave_caller(service, news);
    if (ready) {
        malloc_trim(0);
        sandbox_copy_logs_to(run->sandbox, journal_add, &service->journal);
        service_serve(service);
        service_publish(service, "stopping", NULL, &ignored);
    }
    run_finish(run);
    json_auto_t *result = run_result(run);
    if (ready)
        service_publish(service, "stopping", json_incref(result), &ignored);
    run_close(run);
    /* One that ended by itself keeps its entry, so that its owner can learn how. */
    if ((service_answer_stops(service, result) || !ready) && service->entry >= 0) {
        descriptor_close(&service->listener);
        entry_release(service->registry, run->plan.name, &service->entry);
    }
    return result_explain(result);
}

int duty_fulfil(struct duty *duty)
{
    struct run *run = &duty->service.run;
    if (duty->news >= 0)
        return last(&duty->service, duty->news);
    if (run_start(run))
        run_command_here(run, &duty->command);
    run_finish(run);
    json_auto_t *result = run_result(run);
    int status = result_report(result, duty->result_file);
    run_close(run);
    return status;
}
