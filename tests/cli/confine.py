"""Runs a command as a container would: not as root, and with io_uring refused.

confine.py COMMAND...
"""

import ctypes
import errno
import os
import pwd
import struct
import sys


def refuse_io_uring():
    """As Docker does: a seccomp filter on this process fails io_uring_setup with EPERM."""
    load_number, jump_if_equal, answer, io_uring_setup = 0x20, 0x15, 0x06, 425
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, io_uring_setup),
        (answer, 0, 0, 0x00050000 | errno.EPERM),
        (answer, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(set_seccomp, filter_mode, program, 0, 0):
        raise OSError(os.strerror(ctypes.get_errno()))


def leave_root():
    """The new user is at home in the working folder, and has none of root's programs."""
    user = pwd.getpwnam("nobody")
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.environ.update(HOME=os.path.realpath("."), PATH="/usr/bin:/bin")


if __name__ == "__main__":
    if os.geteuid() == 0:
        leave_root()
    refuse_io_uring()
    os.execvp(sys.argv[1], sys.argv[1:])
