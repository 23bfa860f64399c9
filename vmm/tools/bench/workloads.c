#include <string.h>

#include "tools/bench/workload.h"

#define TIME_IN(name, nanoseconds) .unit = (name), .per = (nanoseconds)
#define MILLISECONDS TIME_IN("ms", 1e6)
#define MICROSECONDS TIME_IN("µs", 1e3)
#define THROUGHPUT .unit = "MiB/s", .more_is_better = true
#define ROUNDS(full, quick) .rounds = (full), .quick_rounds = (quick)
#define PLAIN .stage = STAGE_PLAIN, .backends = ALL_BACKENDS
#define EGRESS .stage = STAGE_EGRESS, .backends = ALL_BACKENDS & ~ONLY(FIRECRACKER)
#define TASK \
    .stage = STAGE_TASKS, .backends = ALL_BACKENDS, .size = {0, 1, 10}, .sample = sample_task, \
    MILLISECONDS, ROUNDS(11, 1)
#define SHARE \
    .stage = STAGE_SHARE, .backends = ONLY(QEMU) | ONLY(CORDON), .size = {1, 1, 10}, MILLISECONDS, \
    ROUNDS(7, 0)
#define TLS \
    .stage = STAGE_TLS, .sample = sample_tls, \
    .backends = ONLY(NATIVE) | ONLY(CORDON) | ONLY(CORDON_TLS_NAMED) | ONLY(CORDON_TLS_ENDED)
#define LAYER .stage = STAGE_LAYERS, .backends = ONLY(NATIVE) | ONLY(CORDON), ROUNDS(21, 5)

#define DISK_NOTE \
    " in blocks of 1 MiB. The bytes go as far as the host's page cache in every backend: a VM " \
    "bypasses its own with O_DIRECT, and nothing is synced."
#define COPY_NOTE \
    " Cordon's is the whole of `cordon cp`, with its start and its hash for the audit log. The " \
    "others have no such command, so theirs is a bare stream to a process that is already there."
#define TASK_NOTE \
    " In a running sandbox of cordon/debian, with warm caches. VMs read the compressed image, " \
    "and " \
    "the others its unpacked files."
#define SHARE_NOTE \
    " In a folder of the host's, by a [share] and by virtiofsd with cache=auto. In both, a guest " \
    "remembers names and attributes for one second, and writes go through at once."
#define TLS_NOTE \
    " Native is direct, and the rest differ only in the gateway's rule. The time includes curl's " \
    "start, and curl verifies no certificate."

/* clang-format off */
#define AGAINST_BASELINE (ONLY(CORDON) | ONLY(CORDON_BASELINE))
#define STORAGE MILLISECONDS, ROUNDS(7, 0), .stage = STAGE_STORAGE, .backends = AGAINST_BASELINE
#define BRANCHING MILLISECONDS, ROUNDS(9, 0), .stage = STAGE_BRANCHING, .size = {80, 1024, 1024}, \
    .backends = AGAINST_BASELINE, .sample = sample_branching
#define BRANCHING_NOTE " The guest has so many MiB in use, and has just written 8 MiB. In the " \
    "baseline it has 64 MiB in use."

const struct workload workloads[WORKLOAD_COUNT] = {
    {"start", NULL, "Start to exit", MILLISECONDS, ROUNDS(15, 3), .size = {1, 1, 1},
     .stage = STAGE_STARTS, .backends = STARTERS, .sample = sample_start,
     .note = "`echo` in a new sandbox of cordon/base, until the command has exited and its output "
             "has ended. No process of any sandbox is alive beforehand. Cordon alone gives the task "
             "a writable root and keeps a log."},
    {"start-rate", NULL, "Starts per second", .unit = "/s", .more_is_better = true, ROUNDS(5, 0),
     .size = {1, 2, 8}, .stage = STAGE_STARTS, .backends = ALL_BACKENDS, .sample = sample_start_rate,
     .note = "The same, two at a time for each CPU, until every process has gone. The size is the "
             "number of starts in a row."},

    {"exec", NULL, "Exec round trip", MILLISECONDS, ROUNDS(21, 3), .size = {1, 1, 1},
     .stage = STAGE_PLAIN, .backends = ONLY(NATIVE) | ONLY(CRUN) | ONLY(RUNSC) | ONLY(CORDON_COLD) | ONLY(CORDON),
     .sample = sample_exec,
     .note = "`echo` in a running sandbox, by the backend's own exec command. bubblewrap, QEMU and "
             "Firecracker have none."},
    {"compute", NULL, "Computation", TIME_IN("ns", 1e3), ROUNDS(9, 3), PLAIN, .most = 1 << 30,
     .sample = sample_compute, .verb = "compute",
     .note = "One step in a chain of multiplications and additions, which touches no memory."},
    {"syscalls", NULL, "A system call", MICROSECONDS, ROUNDS(9, 3), PLAIN, .most = 1 << 30,
     .sample = sample_count, .verb = "syscalls",
     .note = "getpid. A guest's kernel is built with fewer options than most hosts', so a VM can "
             "beat native."},
    {"fork", NULL, "Fork and exec", MILLISECONDS, ROUNDS(9, 3), PLAIN, .most = 1 << 20,
     .sample = sample_count, .verb = "spawn",
     .note = "Starting a static program, and waiting for its status."},
    {"files", NULL, "Small files", MICROSECONDS, ROUNDS(9, 3), PLAIN, .most = 1 << 20,
     .sample = sample_count, .verb = "files",
     .note = "Making, reading back and removing a file of 1 KiB. Cordon and runsc write through an "
             "overlay, other VMs straight to their disk, and the rest to a folder of the host."},
    {"disk-write", "disk", "Disk, writing", THROUGHPUT, ROUNDS(9, 3), PLAIN, .size = {8, 64, 256},
     .sample = sample_disk, .verb = "write", .note = "Writing over one file" DISK_NOTE},
    {"disk-read", "disk", "Disk, reading", THROUGHPUT, ROUNDS(9, 3), PLAIN, .size = {8, 64, 256},
     .sample = sample_disk, .verb = "read", .note = "Reading one file" DISK_NOTE},
    {"copy-in", "copy", "Copy in", THROUGHPUT, ROUNDS(5, 1), PLAIN, .size = {1, 8, 128},
     .sample = sample_copy_in, .note = "One file, into a running sandbox." COPY_NOTE},
    {"copy-out", "copy", "Copy out", THROUGHPUT, ROUNDS(5, 1), PLAIN, .size = {1, 8, 128},
     .sample = sample_copy_out, .note = "One file, out of a running sandbox." COPY_NOTE},

    {"egress-up", "egress", "Egress, sending", THROUGHPUT, ROUNDS(7, 3), EGRESS, .size = {1, 8, 256},
     .sample = sample_stream, .verb = "upload",
     .note = "One TCP stream to a server on the host's loopback. Only VMs have a network of their "
             "own here; Cordon against native is the cost of its device and its gateway."},
    {"egress-down", "egress", "Egress, receiving", THROUGHPUT, ROUNDS(7, 3), EGRESS, .size = {1, 8, 256},
     .sample = sample_stream, .verb = "download", .note = "The same, from the server."},
    {"egress-connect", "egress", "Connection set-up", MILLISECONDS, ROUNDS(9, 3), EGRESS, .most = 300,
     .sample = sample_stream, .verb = "connect",
     .note = "Connecting to that server by address, one exchange, and closing. Cordon checks and "
             "logs each connection."},

    {"python", "tasks", "Python test suite", TASK, .expected = "OK",
     .verb = "cd python && python3 suite.py", .quick_verb = "cd python && python3 suite.py -k named",
     .note = "A unittest suite that parses, computes, writes files and starts a child. A "
             "quick run has one of its tests." TASK_NOTE},
    {"c-build", "tasks", "C build", TASK, .expected = "OK", .verb = "make -sB -C c",
     .quick_verb = "make -sB -C c table.o && test -s c/table.o && echo OK",
     .note = "make and gcc compile, link and run a small program. A quick run compiles one "
             "file." TASK_NOTE},

    {"share-git", "share", "git status on a share", SHARE, .sample = sample_git_status,
     .verb = "cd repository && git -c safe.directory='*' status --short", .expected = "?? new",
     .note = "20,000 files in 200 folders, one of them new." SHARE_NOTE},
    {"share-python", "share", "Python test suite on a share", SHARE, .sample = sample_task,
     .verb = "cd python && python3 suite.py", .expected = "OK",
     .note = "The same suite as above." SHARE_NOTE},
    {"share-c-build", "share", "C build on a share", SHARE, .sample = sample_task,
     .verb = "make -sB -C c 2>/dev/null", .expected = "OK", .note = "The same build as above." SHARE_NOTE},

    {"tls-download", "layers", "Layer: TLS, receiving", THROUGHPUT, TLS, ROUNDS(7, 0), .size = {1, 32, 512},
     .note = "curl fetches one file from an HTTPS server on loopback." TLS_NOTE},
    {"tls-request", "layers", "Layer: TLS, a request", MILLISECONDS, TLS, ROUNDS(5, 1), .size = {2, 10, 200},
     .verb = "-H 'Connection: close'", .note = "curl fetches one byte, over a new connection each time." TLS_NOTE},
    {"tls-warm", "layers", "Layer: TLS, a warm request", MILLISECONDS, TLS, ROUNDS(7, 0), .size = {2, 500, 10000},
     .note = "curl fetches one byte many times, over one connection." TLS_NOTE},
    {"input", "rollouts", "A second start with a large input", STORAGE, .size = {600, 50000, 50000},
     .sample = sample_input,
     .note = "A run that reads one of so many files, which an earlier run has packed. The baseline "
             "is a run with no input, and a `find` of those files."},
    {"patch", "rollouts", "A one-line patch", STORAGE, .size = {1000, 20000, 20000},
     .sample = sample_patch,
     .note = "A whole run that changes one of so many files, and gives a patch. The baseline has a "
             "tenth as many files."},
    {"image-space", "rollouts", "The space of 20 images on one base", .unit = "MiB", ROUNDS(1, 0),
     .stage = STAGE_STORAGE, .backends = AGAINST_BASELINE, .size = {16, 100, 1024},
     .sample = sample_image_space,
     .note = "The base has so many MiB, and each image adds a fiftieth of that. The baseline is the "
             "store with the base and with those additions alone."},
    {"checkpoint", "rollouts", "A checkpoint", BRANCHING, .verb = "checkpoint",
     .note = "A checkpoint, after an earlier one." BRANCHING_NOTE},
    {"rollback", "rollouts", "A rollback", BRANCHING, .verb = "rollback",
     .note = "A rollback, and then `true` in the guest." BRANCHING_NOTE},
    {"branch", "rollouts", "A fork", BRANCHING, .verb = "fork",
     .note = "One fork, after a checkpoint." BRANCHING_NOTE},
    {"forks", "rollouts", "Each of many forks", STORAGE, .size = {2, 32, 32}, .sample = sample_forks,
     .note = "Making so many forks of a sandbox that has been idle for 5 seconds, divided by their "
             "number. The baseline is one `cordon start` from a template."},
    {"jail", "layers", "Layer: the jail", MILLISECONDS, LAYER, .size = {1, 1, 1}, .sample = sample_jail,
     .note = "Starting a small program until it reports: plainly, and as Cordon starts its monitor, "
             "with namespaces, an empty root, Landlock and the system call filter."},
    {"audit-record", "layers", "Layer: an audit record", MICROSECONDS, LAYER, .size = {50, 200, 2000},
     .sample = sample_audit_records,
     .note = "Encoding, hashing and writing a record, against a plain write of as many bytes."},
    {"audit-log", "layers", "Layer: an audit log", MILLISECONDS, ROUNDS(21, 5), .size = {1, 1, 1},
     .stage = STAGE_LAYERS, .backends = ONLY(CORDON), .sample = sample_audit_log,
     .note = "Making a log, writing four records, and syncing it."},

    {"idle", NULL, "Memory of an idle sandbox", .unit = "MiB", .size = {3, 50, 50},
     .stage = STAGE_IDLE, .backends = ALL_BACKENDS,
     .note = "The PSS of all of a sandbox's processes, with as many alive as the size says; each is "
             "a sample. Cordon's have run one command, and the others hold the waiting driver. The "
             "host kernel's own memory, for a VM or for namespaces, is not in it."},
    {"crowd", NULL, "Start to exit, in a crowd", MILLISECONDS, ROUNDS(15, 3), .size = {5, 100, 100},
     .stage = STAGE_CROWD, .backends = ONLY(CORDON) | ONLY(CORDON_CROWDED), .sample = sample_start,
     .note = "As start to exit, alone and with as many idle sandboxes alive as the size says. These "
             "rounds cannot be interleaved: those alone come half before and half after."},
};
/* clang-format on */

const struct workload *workload_named(const char *name)
{
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    return NULL;
}

double trial_figure(const struct trial *trial, int64_t time)
{
    double amount = (double)trial->amount, nanoseconds = (double)time;
    return trial->workload->more_is_better ? amount * SECOND / nanoseconds
                                           : nanoseconds / amount / trial->workload->per;
}
