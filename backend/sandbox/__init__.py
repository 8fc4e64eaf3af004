"""Sandboxes that hide the user's files from a trial: bubblewrap, Docker and Podman."""

lazy from .base import Confinement, Mount, Sandbox, SandboxUnavailableError
lazy from .factory import create_sandbox, select_engine

__all__ = ["Confinement", "Mount", "Sandbox", "SandboxUnavailableError", "create_sandbox", "select_engine"]
