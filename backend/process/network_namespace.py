"""Move this process and its future children to a network namespace that has only a loopback interface."""

import fcntl
import os
import socket
import struct
import sys

from .linux import read_network_counters, write_identity_maps

_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_FAILED_CONNECTION_COUNTERS = ("OutNoRoutes", "AttemptFails", "NoPorts")


def isolate_network() -> bool:
    """Irreversibly remove network access. The process must be single-threaded.

    Returns:
        False if the system does not allow it.
    """
    if sys.platform != "linux":
        return False
    # AppArmor lets unshare succeed and denies the next step, so a child process tries the whole sequence first.
    child_pid = os.fork()
    if child_pid == 0:
        try:
            _enter_network_namespace()
            os._exit(0)
        finally:
            os._exit(1)
    _, wait_status = os.waitpid(child_pid, 0)
    if wait_status != 0:
        return False
    _enter_network_namespace()
    return True


def _enter_network_namespace() -> None:
    user_id = os.getuid()
    group_id = os.getgid()
    try:
        os.unshare(os.CLONE_NEWNET)
    except OSError:  # An unprivileged process needs its own user namespace.
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        write_identity_maps(user_id, group_id)
    with socket.socket() as control_socket:
        fcntl.ioctl(control_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def count_failed_connections() -> int:
    """Return the number of attempts to connect to an unreachable address since `isolate_network`."""
    return sum(value for name, value in read_network_counters() if name in _FAILED_CONNECTION_COUNTERS)
