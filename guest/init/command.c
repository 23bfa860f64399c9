#include "init/command.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "init/account.h"
#include "init/container.h"
#include "init/credentials.h"
#include "init/execution.h"
#include "init/service.h"
#include "init/trust_variables.h"
#include "lib/base/path.h"

/* A folder that the command is first to name is made for it, as Docker does, but as its user's. */
static bool enter_folder(const char *folder, const struct account *account,
                         struct job_result *failure)
{
    struct error *error = &failure->reason;
    if (!*folder || chdir(folder) == 0)
        return true;
    int length = (int)strlen(folder) - (int)strlen(FOLDER_MUST_BE_THERE);
    if (length > 0 && strcmp(folder + length, FOLDER_MUST_BE_THERE) == 0) {
        failure->end = JOB_CANNOT_EXECUTE;
        error_set_errno(error, "cannot use %.*s as the working folder", length, folder);
        return fail_remedy(error, "name a folder that is there, or make it first");
    }
    if (errno == ENOENT && make_folders(folder, 0755) &&
        chown(folder, account->uid, account->gid) == 0 && chdir(folder) == 0)
        return true;
    return fail_errno(error, "cannot use %s as the working folder", folder);
}

static bool become(struct account *account, struct error *error)
{
    const struct service_settings *service = service_settings();
    for (size_t i = 0; i < service->groups.count; i++)
        if (!account_add_group("/", service->groups.items[i], account, error))
            return false;
    if (!credentials_set_limits(service->limits, error) ||
        !credentials_give_up(service->dropped_capabilities, service->no_new_privileges, error) ||
        !command_own_streams(account->uid, error))
        return false;
    if (setgroups(account->group_count, account->groups) < 0 || setgid(account->gid) < 0 ||
        setuid(account->uid) < 0)
        return fail_errno(error, "cannot become user %u", account->uid);
    return true;
}

void command_execute(const struct exec_request *request, struct job_result *failure)
{
    struct account account;
    struct utsname system = {0};
    bool is_service = request->role == CONTAINER_SERVICE;
    if (role_is_containers(request->role)) {
        container_execute(request, failure);
        return;
    }
    if ((is_service && !service_enter(&failure->reason)) ||
        !account_find("/", request->user, &account, &failure->reason) ||
        !enter_folder(request->folder, &account, failure) || !become(&account, &failure->reason))
        return;
    umask(request->umask);
    clearenv();
    uname(&system);
    setenv("HOSTNAME", system.nodename, true);
    setenv("HOME", account.home, true);
    for (size_t i = 0; i < request->environment.count; i++)
        putenv(request->environment.items[i]);
    trust_variables_set();
    if (is_service && !service_start_init(&failure->reason))
        return;
    execvp(request->arguments.items[0], request->arguments.items);
    command_explain_failure(request->arguments.items[0], failure);
}
