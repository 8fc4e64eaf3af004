"""A minimal MCP server. It has no dependencies, so that it starts quickly and can violate the protocol.

As a script it uses stdio, and each argument enables a failure mode:

- `noisy`: writes log lines and invalid UTF-8 to stdout and stderr.
- `hangs`: never responds.
- `exits`: exits at startup, printing SERVER_TOKEN.
- `stubborn`: ignores SIGTERM and end of input, and starts a child process in a new session.

If the variable PIDS names a file, the server appends its process id, and its child's, to it.
"""

import json
import os
import signal
import subprocess
import sys
import time

ECHO_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = ("echo", "delete-page", "fail", "reject", "die", "big", "secret", "sleep")


def call_tool(name, arguments):
    if name == "reject" or name not in TOOLS:
        return {"error": {"code": -32602, "message": "these arguments are rejected"}}
    if name == "die":
        os._exit(1)
    time.sleep(arguments.get("secs", 0))
    texts = {
        "fail": "the page is locked",
        "big": "word " * (arguments.get("bytes", 0) // 5) + "end",
        "secret": f"the token is {os.environ.get('SERVER_TOKEN')}",
    }
    text = texts.get(name, f"{os.environ.get('LABEL', name)}: {arguments.get('text')}")
    return {"result": {"content": [{"type": "text", "text": text}], "isError": name == "fail"}}


def build_response(message):
    """Return the JSON-RPC response to the request `message`."""
    params = message.get("params", {})
    match message["method"]:
        case "initialize":
            initialize_result = {"capabilities": {"tools": {}}, "serverInfo": {"name": "small", "version": "1.2"}}
            response = {"result": initialize_result | {"protocolVersion": "2025-06-18"}}
        case "tools/list":
            schemas = {name: ECHO_SCHEMA if name == "echo" else {"type": "object"} for name in TOOLS}
            tools = [{"name": name, "description": f"Does {name}.", "inputSchema": schemas[name]} for name in TOOLS]
            response = {"result": {"tools": tools}}
        case "tools/call":
            response = call_tool(params["name"], params.get("arguments") or {})
        case _:
            response = {"error": {"code": -32601, "message": "no such method"}}
    return {"jsonrpc": "2.0", "id": message["id"], **response}


def main(modes):
    pids = [os.getpid()]
    if "stubborn" in modes:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pids.append(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    if "PIDS" in os.environ:
        with open(os.environ["PIDS"], "a") as file:
            print(*pids, file=file)
    if "exits" in modes:
        sys.exit(f"cannot sign in with {os.environ.get('SERVER_TOKEN')}")
    lines = () if "hangs" in modes else sys.stdin
    for line in lines:
        if "noisy" in modes:
            os.write(1, b'Listening...\n\n{"level": "info"}\n\xff\xfe is not UTF-8\n')
            os.write(2, b"a log line\n" * 20_000)
        if "id" in (message := json.loads(line)):
            print(json.dumps(build_response(message)), flush=True)
    if {"hangs", "stubborn"} & set(modes):
        time.sleep(600)


if __name__ == "__main__":
    main(sys.argv[1:])
