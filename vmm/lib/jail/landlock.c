#include "lib/jail/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

/* landlock_ruleset_attr as of version 6, which is newer than some distributions' headers. */
struct ruleset {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

#define FIRST_BITS(count) ((UINT64_C(1) << (count)) - 1)
#define TCP_CONNECT (UINT64_C(1) << 1)
#define REFERRING (UINT64_C(1) << 13)
#define TRUNCATING (UINT64_C(1) << 14)
#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR)

#define REARRANGING \
    (READING | WRITING | TRUNCATING | REFERRING | LANDLOCK_ACCESS_FS_MAKE_SYM | \
     LANDLOCK_ACCESS_FS_REMOVE_DIR)

/* All that each version can take away. */
static const struct ruleset rights_by_version[] = {
    [1] = {.files = FIRST_BITS(13)},
    [2] = {.files = FIRST_BITS(14)},                           /* refer */
    [3] = {.files = FIRST_BITS(15)},                           /* truncate */
    [4] = {.files = FIRST_BITS(15), .network = FIRST_BITS(2)}, /* TCP bind and connect */
    [5] = {.files = FIRST_BITS(16), .network = FIRST_BITS(2)}, /* ioctl on devices */
    [6] = {FIRST_BITS(16), FIRST_BITS(2), FIRST_BITS(2)},      /* abstract sockets, signals */
};

int landlock_version(void)
{
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static bool allow(int ruleset, int folder, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.parent_fd = folder, .allowed_access = access};
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_restrict(struct rights kept, struct error *error)
{
    static const uint64_t accesses[] = {
        [MAY_WRITE] = WRITING | LANDLOCK_ACCESS_FS_MAKE_SYM,
        [MAY_READ] = READING,
        [MAY_REARRANGE] = REARRANGING,
        [MAY_SERVE] = REARRANGING | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SOCK,
    };
    int version = landlock_version();
    if (version <= 0) {
        error_set_errno(error, "this host has no Landlock");
        return fail_remedy(
            error, "use Linux 5.13 or later with landlock in its lsm= boot parameter, or have "
                   "the operator put `waive = landlock` under [host] in /etc/cordon/ceiling.ini");
    }
    size_t newest = COUNT_OF(rights_by_version) - 1;
    struct ruleset rights = rights_by_version[(size_t)version < newest ? (size_t)version : newest];
    rights.network &= kept.connects ? ~TCP_CONNECT : UINT64_MAX;
    AUTO_CLOSE int mounts = kept.gets_mounts ? open(kept.gets_mounts, O_PATH | O_CLOEXEC) : -1;
    kept.folder = kept.gets_mounts ? mounts : kept.folder;
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0);
    if (ruleset < 0 ||
        (kept.folder >= 0 && !allow(ruleset, kept.folder, accesses[kept.access] & rights.files)) ||
        (kept.derived >= 0 &&
         !allow(ruleset, kept.derived, (READING | WRITING | TRUNCATING) & rights.files)) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(error, "cannot apply Landlock");
    return true;
}

struct landlock_testimony landlock_try(void)
{
    AUTO_CLOSE int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct landlock_testimony testimony = {.listing_root = root < 0 ? errno : 0};
    struct sockaddr_in loopback = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (tcp < 0 || bind(tcp, (struct sockaddr *)&loopback, sizeof loopback) < 0)
        testimony.binding_tcp = errno;
    return testimony;
}
