"""Executes a program that cannot connect to the host's abstract Unix sockets: `socket_scope.py PROGRAM...`.

Such sockets, which X11 and D-Bus use, belong to the network namespace, so no mount hides them. This script starts
before every sandboxed command, so it imports as little as possible.
"""

import ctypes
import os
import signal
import sys

_SYS_LANDLOCK_CREATE_RULESET = 444
_SYS_LANDLOCK_RESTRICT_SELF = 446
_CREATE_RULESET_VERSION = 1
_MIN_LANDLOCK_VERSION = 6
_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_PR_SET_NO_NEW_PRIVS = 38


def is_socket_scope_supported() -> bool:
    """Return whether the kernel's Landlock can restrict abstract sockets, as it can since Linux 6.12."""
    version = ctypes.CDLL(None).syscall(_SYS_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), _CREATE_RULESET_VERSION)
    return version >= _MIN_LANDLOCK_VERSION


def _execute_in_scope(*command: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    # struct landlock_ruleset_attr: handled_access_fs, handled_access_net, scoped.
    attributes = (ctypes.c_uint64 * 3)(0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(_SYS_LANDLOCK_CREATE_RULESET, attributes, ctypes.c_size_t(ctypes.sizeof(attributes)), 0)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if ruleset < 0 or libc.syscall(_SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0) != 0:
        sys.exit(f"cannot restrict abstract Unix sockets: {os.strerror(ctypes.get_errno())}")
    # Python ignores these signals, and the program would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    _execute_in_scope(*sys.argv[1:])
