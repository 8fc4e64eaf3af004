"""Builds the command line and environment of a stdio MCP server."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ...backend import Launch
from ...contract import McpServer
from ...contract.parsing.placeholders import expand_variables
from .confinement import withhold_secrets
from .context import Trial
from .run_context import RunContext

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_INHERITED_VARIABLES = (
    *("LOGNAME", "SHELL", "TERM", "USER"),  # MCP clients pass these to every server.
    *_PROXY_VARIABLES,
    *(name.lower() for name in _PROXY_VARIABLES),
    *("NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA", "NODE_EXTRA_CA_CERTS", "UV_NATIVE_TLS"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def select_inherited_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of `environ` that every stdio server receives, such as proxy and CA settings."""
    return {name: environ[name] for name in _INHERITED_VARIABLES if name in environ}


def get_download_cache(run_context: RunContext) -> Path:
    """Return the directory in which `npx` and `uvx` keep the downloads of all the servers of a run."""
    directory = Path(run_context.temp_directory, "server-downloads")
    directory.mkdir(exist_ok=True)
    return directory


@contextmanager
def open_server_launch(trial: Trial, server: McpServer) -> Generator[Launch]:
    """Yield the launch of the stdio `server` of `trial`. The block lasts until the process has ended."""
    environ = trial.run_context.environ
    sandbox = None
    cache = get_download_cache(trial.run_context)
    if trial.is_confined:
        safe_arguments = withhold_secrets({str(index): argument for index, argument in enumerate(server.args)})
        server = server.model_copy(update={"args": list(safe_arguments.values()), "env": withhold_secrets(server.env)})
        sandbox = trial.get_command_sandbox([server.command or "", *server.args, *server.env.values()])
        cache = Path("/tmp/server-downloads")  # In the trial's own /tmp. Live trials execute the shared cache's files.
    cache_env = {
        "npm_config_cache": f"{cache}/npm",
        "UV_CACHE_DIR": f"{cache}/uv",
        "UV_PYTHON_INSTALL_DIR": f"{cache}/uv-python",
    }
    program = trial.fill_placeholders(server.command or "")
    arguments = [expand_variables(argument, environ, trial.fill_placeholders) for argument in server.args]
    env = select_inherited_variables(environ) | cache_env | trial.base_env | trial.expand_env(server.env)
    launch = Launch([program, *arguments], trial.workdir, env)
    if sandbox is None:
        yield launch
        return
    wrapped = trial.wrap_launch(sandbox, launch)
    with sandbox.supervise_launch(wrapped):
        yield wrapped
