#include "jailed/monitor/thread.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "lib/jail/jail.h"

enum { STACK_SIZE = 256 * 1024 };

struct start {
    void (*run)(void *);
    void *argument;
    const struct sock_fprog *filter;
    struct error *error;
    pid_t id;
    sem_t begun;
};

static pthread_mutex_t gate_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate = PTHREAD_COND_INITIALIZER;
static bool released, may_hold;

static const struct sock_fprog *const filters[][2] = {
    [THREAD_VCPU] = {&vcpu_filter, &savable_vcpu_filter},
    [THREAD_STREAM] = {&stream_filter, &savable_stream_filter},
    [THREAD_DISK] = {&disk_filter, &savable_disk_filter},
    [THREAD_RNG] = {&rng_filter, &savable_rng_filter},
    [THREAD_BALLOON] = {&balloon_filter, &savable_balloon_filter},
};

void threads_prepare(bool is_savable)
{
    may_hold = is_savable;
}

static void *begin(void *argument)
{
    struct start *start = argument;
    void (*run)(void *) = start->run;
    argument = start->argument;
    pid_t id = gettid();
    start->id = jail_seal(start->filter, start->error) ? id : -1;
    sem_post(&start->begun);

    pthread_mutex_lock(&gate_lock);
    while (!released)
        pthread_cond_wait(&gate, &gate_lock);
    pthread_mutex_unlock(&gate_lock);
    run(argument);
    return NULL;
}

pid_t thread_start(enum thread_job job, void (*run)(void *), void *argument, struct error *error)
{
    struct start start = {run, argument, filters[job][may_hold], .error = error};
    pthread_t thread;
    pthread_attr_t attributes;
    sem_init(&start.begun, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&thread, &attributes, begin, &start);
    if (errno) {
        error_set_errno(error, "cannot start a thread");
        return -1;
    }
    while (sem_wait(&start.begun) < 0)
        ;
    return start.id;
}

void threads_release(void)
{
    pthread_mutex_lock(&gate_lock);
    released = true;
    pthread_mutex_unlock(&gate_lock);
    pthread_cond_broadcast(&gate);
}
