#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Unlike libFuzzer's own limit, this does not depend on the machine's load. */
enum { CPU_SECONDS_MAX = 20 };
enum { DESCRIPTORS_WATCHED = 32 };

static int64_t now = SECOND;
static char *own_folder;
void (*instead_of_waiting)(void);

STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC)
        return real_clock_gettime(clock, time);
    *time = timespec_of(now);
    return 0;
}

STAND_IN(int, ppoll, struct pollfd *watched, nfds_t count, const struct timespec *limit,
         const sigset_t *signals)
{
    if (instead_of_waiting)
        instead_of_waiting();
    return poll(watched, count, 0);
}

/* Signals are for the fuzzer, and must not become a sandbox's. */
STAND_IN(int, sigprocmask, int how, const sigset_t *signals, sigset_t *before)
{
    return real_sigprocmask(how, NULL, before);
}

void let_time_pass(int64_t time)
{
    now += time;
}

/* Socket pairs are all that is left, and they have nowhere to send to but each other. */
static void forbid_reaching_out(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const int calls[] = {SCMP_SYS(socket), SCMP_SYS(connect), SCMP_SYS(kill)};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        INVARIANT(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), calls[i], 0) == 0);
    INVARIANT(seccomp_load(filter) == 0);
    seccomp_release(filter);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void on_time_spent(int number)
{
    static const char claim[] = "this does not hold: an input takes little CPU time\n";
    (void)!write(STDERR_FILENO, claim, sizeof claim - 1);
    abort();
}

/* A run's length is its limit on CPU time. At this signal libFuzzer ends after the present input.
 */
static void on_run_spent(int number)
{
    raise(SIGUSR1);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    signal(SIGXCPU, on_run_spent);
    signal(SIGPROF, on_time_spent);
    signal(SIGPIPE, SIG_IGN);
    forbid_reaching_out();
    fuzz_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t before = count_descriptors();
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {CPU_SECONDS_MAX}}, NULL);
    fuzz_one(cursor_over(bytes, size));
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    PROPERTY(count_descriptors() <= before, "no descriptor is leaked");
    return 0;
}

void property_broken(const char *claim, int line)
{
    fprintf(stderr, "this does not hold (line %d): %s\n", line, claim);
    abort();
}

uint8_t draw_u8(struct cursor *input)
{
    uint8_t value = 0;
    cursor_copy(input, &value, sizeof value);
    return value;
}

uint16_t draw_u16(struct cursor *input)
{
    uint8_t low = draw_u8(input);
    return (uint16_t)(draw_u8(input) << 8 | low);
}

struct cursor draw_piece(struct cursor *input)
{
    size_t size = draw_u16(input);
    return input->failed ? cursor_over("", 0) : cursor_part(input, MIN(size, input->left));
}

struct cursor draw_line(struct cursor *input)
{
    const uint8_t *end = memchr(input->bytes, '\n', input->left);
    size_t size = end ? (size_t)(end - input->bytes) : input->left;
    struct cursor line = input->failed ? cursor_over("", 0) : cursor_part(input, size);
    cursor_part(input, end != NULL);
    return line;
}

bool is_harmless(struct cursor text)
{
    for (size_t length; text.left > 0; text.bytes += length, text.left -= length) {
        uint32_t character = *text.bytes;
        length = character < 0x80 ? 1 : utf8_decode(text.bytes, text.left, &character);
        if (!length || (character < ' ' && character != '\n') ||
            (character >= 0x7f && character < 0xa0) || character == 0x202e)
            return false;
    }
    return true;
}

bool cursor_holds(struct cursor bytes, const char *text)
{
    return memmem(bytes.bytes, bytes.left, text, strlen(text));
}

void make_socket_pair(int type, int *first, int *second)
{
    int ends[2];
    INVARIANT(socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    *first = ends[0];
    *second = ends[1];
}

bool read_available(int fd, struct buffer *bytes)
{
    static uint8_t piece[65536];
    ssize_t size;
    while ((size = read(fd, piece, sizeof piece)) > 0)
        buffer_add(bytes, piece, (size_t)size);
    return size < 0 && errno == EAGAIN;
}

int file_holding(struct cursor bytes)
{
    int file =
        memory_file_of(&(struct buffer){.storage = (uint8_t *)bytes.bytes, .length = bytes.left});
    INVARIANT(file >= 0);
    return file;
}

static void remove_own_folder(void)
{
    remove_tree(AT_FDCWD, own_folder);
}

const char *enter_own_folder(void)
{
    own_folder = path_join(getenv("TMPDIR") ?: "/tmp", "cordon-fuzz-XXXXXX");
    INVARIANT(mkdtemp(own_folder) && chdir(own_folder) == 0 && atexit(remove_own_folder) == 0);
    setenv("CORDON_HOME", own_folder, true);
    return own_folder;
}

void write_file(const char *path, struct cursor bytes)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    INVARIANT(file >= 0 && write_all(file, bytes.bytes, bytes.left));
}
