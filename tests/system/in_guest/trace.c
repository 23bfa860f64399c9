/* Built and run in the guest: reads a word out of a traced child. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long word;

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        word = 42;
        return raise(SIGSTOP);
    }
    waitpid(child, NULL, 0);
    printf("traced %ld\n", ptrace(PTRACE_PEEKDATA, child, &word, 0));
    return kill(child, SIGKILL);
}
