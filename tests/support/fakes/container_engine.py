"""A fake `docker` and `podman` client. It records each call, and implements `run` and `exec` with bubblewrap.

Its only image is the host's /usr and /etc. A container is listed until `rm` names it, as if `--rm` had no effect. Tests
that use it verify the commands that trace-evals sends, not that a real engine accepts them.
"""

import csv
import json
import os
import shlex
import sys
from pathlib import Path

IMAGE = "made-up-image:1"


class FakeEngine:
    """Installs the fake client `kind`, with its state in `directory`.

    `path` is a PATH on which it is the only sandbox. Do not add a system directory, which may contain a real client.
    """

    def __init__(self, directory, kind, bwrap, bridge_script):
        self.directory = directory
        self.path = str(directory / "bin")
        for name in ("bin", "containers"):
            (directory / name).mkdir(parents=True)
        command = shlex.join([sys.executable, "-I", "-S", __file__, str(directory), bwrap, str(bridge_script)])
        client = directory / "bin" / kind
        client.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        client.chmod(0o755)

    @property
    def calls(self):
        """The `arguments` and `env` of each call."""
        return [json.loads(line) for line in (self.directory / "calls").read_text().splitlines()]

    @property
    def runs(self):
        """The arguments of each `run` call."""
        return [call["arguments"] for call in self.calls if call["arguments"][0] == "run"]

    @property
    def containers(self):
        """The names of the containers that have not been removed."""
        return os.listdir(self.directory / "containers")

    def enable_mode(self, mode):
        """Enable `rootless`, `down` (every call fails) or `full` (the containers of trials do not start)."""
        (self.directory / mode).touch()


def get_option_values(arguments, option):
    """Return the value of each `option=value` in `arguments`."""
    return [argument.partition("=")[2] for argument in arguments if argument.startswith(f"{option}=")]


def parse_mounts(arguments):
    """Return the fields of each `--mount` option in `arguments`."""
    rows = csv.reader(get_option_values(arguments, "--mount"))
    return [dict(field.partition("=")[::2] for field in row) for row in rows]


def _exec_in_container(directory, bwrap, bridge_script, options, command, extra_bwrap_options):
    argv = [bwrap, "--dev", "/dev", "--proc", "/proc"]
    for path in ("/usr", "/etc", "/bin", "/lib", "/lib64"):
        argv += ["--ro-bind-try", path, path]
    for mount in parse_mounts(options):
        if "source" in mount:
            argv += ["--ro-bind" if "readonly" in mount else "--bind", mount["source"], mount["target"]]
        else:
            argv += ["--tmpfs", mount["target"]]
    (workdir,) = get_option_values(options, "--workdir") or ["/"]
    argv += ["--remount-ro", "/", "--chdir", workdir, *extra_bwrap_options]
    (network,) = get_option_values(options, "--network")
    if network == "none":
        argv.append("--unshare-net")
    elif network != "host":
        bwrap_pid = _read_container(directory, network.removeprefix("container:"))["pid"]
        inner_pid = Path(f"/proc/{bwrap_pid}/task/{bwrap_pid}/children").read_text().split()[0]
        argv = [sys.executable, "-I", "-S", bridge_script, "join", inner_pid, *argv]
    os.execve(argv[0], [*argv, "--unshare-pid", "--", *command], {"PATH": "/usr/bin:/bin"})


def _read_container(directory, name):
    return json.loads((directory / "containers" / name).read_text())


def main(directory, bwrap, bridge_script, *arguments):
    directory = Path(directory)
    with open(directory / "calls", "a") as log:
        log.write(json.dumps({"arguments": arguments, "env": dict(os.environ)}) + "\n")
    if (directory / "down").exists():
        sys.exit("the daemon is not running")
    match arguments:
        case ["info", *_]:
            print("[name=rootless]" if (directory / "rootless").exists() else "[name=seccomp]")
        case ["image", "inspect", image]:
            sys.exit(0 if image == IMAGE else "no such image")
        case ["rm", *names]:
            for name in names:
                (directory / "containers" / name).unlink(missing_ok=True)
        case ["run", *_] if (directory / "full").exists() and os.environ.get("EVALS_TRACE_ID"):
            sys.exit(125)
        case ["run", *run_arguments]:
            image_index = run_arguments.index(IMAGE)
            options = run_arguments[:image_index]
            (name,) = get_option_values(options, "--name")
            (directory / "containers" / name).write_text(json.dumps({"pid": os.getpid(), "options": options}))
            if "--detach" not in options:
                command = [*get_option_values(options, "--entrypoint"), *run_arguments[image_index + 1 :]]
                _exec_in_container(directory, bwrap, bridge_script, options, command, ["--die-with-parent"])
        case ["exec", "--interactive", name, *command]:
            options = _read_container(directory, name)["options"]
            _exec_in_container(directory, bwrap, bridge_script, options, command, [])
        case _:
            sys.exit(f"the fake engine does not support {arguments}")


if __name__ == "__main__":
    main(*sys.argv[1:])
