#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/contract.h"
#include "bench/driver.h"
#include "lib/base/descriptor.h"

static bool answer(struct request *request, uint64_t number)
{
    snprintf(request->answer, sizeof request->answer, "%" PRIu64, number);
    return true;
}

bool work_compute(struct request *request)
{
    uint64_t state = 1;
    for (uint64_t left = request->amount * 1000; left > 0; left--) {
        state = state * STEP_FACTOR + STEP_ADDEND;
        /* Else the compiler may fold several steps into one. */
        __asm__ volatile("" : "+r"(state));
    }
    return answer(request, state);
}

bool work_system_calls(struct request *request)
{
    uint64_t agreed = 0;
    long own = getpid();
    for (uint64_t i = 0; i < request->amount; i++)
        agreed += syscall(SYS_getpid) == own;
    return answer(request, agreed);
}

bool work_spawn(struct request *request)
{
    uint64_t exited = 0;
    for (uint64_t i = 0; i < request->amount; i++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            execl(DRIVER, "driver", "exit", NULL);
            _exit(1);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            return false;
        exited += WIFEXITED(status) && WEXITSTATUS(status) == 7;
    }
    return answer(request, exited);
}

static bool touch_small_file(uint64_t number, bool making)
{
    uint64_t content[128] = {number}, found[128];
    AUTO_FREE char *path = heap_format(WORK_FOLDER "/small/%" PRIu64, number);
    AUTO_CLOSE int file =
        open(path, O_CLOEXEC | (making ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY), 0644);
    if (file < 0)
        return false;
    if (making)
        return write_all(file, content, sizeof content);
    if (!read_exact(file, found, sizeof found) || unlink(path) < 0)
        return false;
    errno = EBADMSG;
    return memcmp(content, found, sizeof found) == 0;
}

/* In batches, so that a folder is as full whatever the amount. */
bool work_small_files(struct request *request)
{
    enum { BATCH = 50 };
    if (mkdir(WORK_FOLDER "/small", 0755) < 0 && errno != EEXIST)
        return false;
    for (uint64_t first = 0; first < request->amount; first += BATCH)
        for (int making = 1; making >= 0; making--)
            for (uint64_t i = first; i < MIN(first + BATCH, request->amount); i++)
                if (!touch_small_file(i, making))
                    return false;
    return answer(request, request->amount);
}

bool work_shell(struct request *request)
{
    int ends[2], status;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setenv("TMPDIR", WORK_FOLDER, 1);
        setenv("LANG", "C.UTF-8", 1);
        putenv(SANDBOX_PATH);
        execl("/bin/sh", "sh", "-c", request->text, NULL);
        _exit(127);
    }
    close(ends[1]);
    AUTO_CLOSE int from = ends[0];
    AUTO_BUFFER struct buffer printed = {0};
    if (child < 0 || !read_to_end(from, BLOCK, &printed) || waitpid(child, &status, 0) < 0)
        return false;
    while (printed.length > 0 && buffer_bytes(&printed)[printed.length - 1] == '\n')
        printed.length--;
    buffer_consume(&printed, printed.length - MIN(printed.length, sizeof request->answer - 1));
    for (size_t i = 0; i < printed.length; i++)
        request->answer[i] = (char)MAX(buffer_bytes(&printed)[i], ' ');
    errno = ECHILD;
    return status == 0;
}

bool transfer(int fd, void *bytes, size_t size, short direction)
{
    for (uint8_t *next = bytes; size > 0;) {
        ssize_t done = direction == POLLIN ? read(fd, next, size) : write(fd, next, size);
        if (done == 0)
            errno = ENODATA;
        if (done <= 0 && (errno != EAGAIN || poll(&(struct pollfd){fd, direction, 0}, 1, -1) < 0))
            return false;
        next += MAX(done, 0);
        size -= (size_t)MAX(done, 0);
    }
    return true;
}

static _Alignas(4096) uint8_t block[BLOCK];

/* Either of `from` and `to` may be -1, for blocks that are made or dropped here. */
static bool pass_blocks(int from, int to, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        if (from < 0)
            block_stamp(block, i);
        else if (!transfer(from, block, BLOCK, POLLIN))
            return false;
        errno = EBADMSG;
        if (to < 0 ? !block_is_stamped(block, i) : !transfer(to, block, BLOCK, POLLOUT))
            return false;
    }
    return true;
}

bool blocks_send(int fd, uint64_t count)
{
    return pass_blocks(-1, fd, count);
}

bool blocks_receive(int fd, uint64_t count)
{
    return pass_blocks(fd, -1, count);
}

static int open_large_file(const struct request *request, int flags)
{
    int direct = strcmp(request->text, "direct") == 0 ? O_DIRECT : 0;
    return open(WORK_FOLDER "/large", flags | direct | O_CLOEXEC, 0644);
}

bool work_disk_write(struct request *request)
{
    AUTO_CLOSE int file = open_large_file(request, O_WRONLY | O_CREAT);
    return file >= 0 && blocks_send(file, request->amount) && answer(request, request->amount);
}

bool work_disk_read(struct request *request)
{
    AUTO_CLOSE int file = open_large_file(request, O_RDONLY);
    return file >= 0 && blocks_receive(file, request->amount) && answer(request, request->amount);
}

#define COPIED WORK_FOLDER "/copied"

bool work_take_file(struct request *request)
{
    AUTO_CLOSE int file = open(COPIED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return file >= 0 && dprintf(STDOUT_FILENO, "= ready\n") > 0 &&
           pass_blocks(STDIN_FILENO, file, request->amount) && answer(request, request->amount);
}

bool work_give_file(struct request *request)
{
    AUTO_CLOSE int file = open(COPIED, O_RDONLY | O_CLOEXEC);
    return file >= 0 && dprintf(STDOUT_FILENO, "= ready\n") > 0 &&
           pass_blocks(file, STDOUT_FILENO, request->amount) && answer(request, request->amount);
}

/* The file goes, so that the next copy cannot pass by this one's content. */
bool work_check_file(struct request *request)
{
    AUTO_CLOSE int file = open(COPIED, O_RDONLY | O_CLOEXEC);
    return file >= 0 && blocks_receive(file, request->amount) && unlink(COPIED) == 0 &&
           answer(request, request->amount);
}
