/* cordon-scan searches an input's files for credentials, from inside a jail. */
#include <unistd.h>

#include "jailed/scan/scan.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"
#include "lib/protocol/scan.h"

int main(void)
{
    enum { SECRETS_SIZE_MAX = 1 << 20 };
    struct waivers waivers;
    struct error error = {"cannot read the secrets"};
    struct buffer bytes = {0};
    struct string_list secrets = {0};
    bool is_ready = helper_receive_job(NULL, 0, &waivers, &error) &&
                    jail_enter(waivers, NO_RIGHTS, &error) && jail_seal(&plain_filter, &error) &&
                    read_to_end(SCAN_FD_SECRETS, SECRETS_SIZE_MAX, &bytes);
    struct cursor values = cursor_over(buffer_bytes(&bytes), bytes.length);
    cursor_strings(&values, &secrets);
    helper_give_verdict(is_ready && scan_files(SCAN_FD_FILES, &secrets, SCAN_FD_HITS, &error),
                        &error);
    _exit(0);
}
