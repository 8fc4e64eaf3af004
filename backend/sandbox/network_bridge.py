"""The private network of a trial whose sandbox has no network access.

This script also runs in the user's container image, with whichever Python 3 that has. It therefore imports only the
standard library and uses no recent syntax.

    serve PORT SOCKET       Keep the network namespace alive until stdin closes, and forward PORT to the Unix SOCKET.
    join PID PROGRAM...     Enter the network namespace of PID, then execute PROGRAM.
"""

import ctypes
import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def _copy_stream(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _forward_connections(listener: socket.socket, socket_path: str) -> None:
    while True:
        client, _ = listener.accept()
        upstream = socket.socket(socket.AF_UNIX)
        upstream.connect(socket_path)
        threading.Thread(target=_copy_stream, args=(client, upstream), daemon=True).start()
        threading.Thread(target=_copy_stream, args=(upstream, client), daemon=True).start()


def _serve_network(port: str, socket_path: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    threading.Thread(target=_forward_connections, args=(listener, socket_path), daemon=True).start()
    print(os.getpid(), flush=True)
    sys.stdin.read()


def _join_network(pid: str, *command: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    # A network namespace can be entered only from the user namespace that owns it. Root is already in that one.
    for kind in ("user", "net"):
        namespace_path = f"/proc/{pid}/ns/{kind}"
        if os.path.samefile(namespace_path, f"/proc/self/ns/{kind}"):
            continue
        if libc.setns(os.open(namespace_path, os.O_RDONLY), 0) != 0:
            sys.exit(f"cannot enter the trial's network: {os.strerror(ctypes.get_errno())}")
    # Python ignores these signals, and the program would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve_network(*sys.argv[2:])
    else:
        _join_network(*sys.argv[2:])
