#include "jailed/monitor/virtio/disk_ring.h"

#include "lib/base/error.h"

bool disk_ring_open(struct io_uring *ring, unsigned entries, int file, bool writable)
{
    struct io_uring_restriction allowed[] = {
        /* Recent kernels restrict registering only if the list names some way to register. */
        {.opcode = IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_REGISTER_PROBE},
        {.opcode = IORING_RESTRICTION_SQE_FLAGS_REQUIRED, .sqe_flags = IOSQE_FIXED_FILE},
        {.opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_READV},
        {.opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_WRITEV},
    };
    if (io_uring_queue_init(entries, ring, IORING_SETUP_R_DISABLED) < 0)
        return false;
    if (io_uring_register_files(ring, &file, 1) == 0 &&
        io_uring_register_restrictions(ring, allowed, COUNT_OF(allowed) - !writable) == 0 &&
        io_uring_enable_rings(ring) == 0)
        return true;
    io_uring_queue_exit(ring);
    return false;
}
