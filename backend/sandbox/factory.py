"""Select and create the sandbox that this machine supports."""

import logging
from collections.abc import Iterable
from pathlib import Path

from ...contract.spec.profile import SandboxSettings
from ..project import Project
from .base import Sandbox, SandboxUnavailableError
from .bubblewrap import BubblewrapSandbox, find_bubblewrap_error
from .container import ContainerSandbox
from .container_engine import ContainerEngine

logger = logging.getLogger(__name__)

_KINDS_BY_PREFERENCE = ("bubblewrap", "docker", "podman")


def select_engine(requested_kind: str) -> ContainerEngine | None:
    """Return the engine of the first sandbox kind that works, or None for bubblewrap, which needs none.

    Args:
        requested_kind: A sandbox kind, or `auto` to try bubblewrap, Docker and Podman in that order.

    Raises:
        SandboxUnavailableError: No candidate works. The message has the reason for each.
    """
    kinds = _KINDS_BY_PREFERENCE if requested_kind == "auto" else [requested_kind]
    reasons: list[str] = []
    for kind in kinds:
        if kind == "bubblewrap":
            reason = find_bubblewrap_error()
            if reason is None:
                return None
        else:
            try:
                return ContainerEngine.find(kind)
            except SandboxUnavailableError as error:
                reason = str(error)
        logger.debug("the sandbox %s is unavailable: %s", kind, reason)
        reasons.append(reason)
    raise SandboxUnavailableError(", ".join(reasons))


def create_sandbox(
    engine: ContainerEngine | None,
    project: Project,
    settings: SandboxSettings,
    programs: Iterable[str],
    mounts: Iterable[Path],
    *,
    extra_hidden: Iterable[Path] = (),
    extra_visible: Iterable[Path] = (),
) -> Sandbox:
    """Create a sandbox for a run.

    Args:
        engine: The result of `select_engine`.
        project: The project whose files are hidden.
        settings: The profile's `sandbox` settings.
        programs: The programs that must be able to start inside.
        mounts: The host paths to mount read-only.
        extra_hidden: Further paths to hide.
        extra_visible: Further paths to mount read-only, which the user did not list.
    """
    if engine is None:
        return BubblewrapSandbox(
            project,
            programs=programs,
            mounts=mounts,
            network=settings.network,
            extra_hidden=extra_hidden,
            extra_visible=extra_visible,
        )
    return ContainerSandbox(
        engine,
        project,
        image=settings.image,
        programs=programs,
        mounts=[*mounts, *extra_visible],
        network=settings.network,
        extra_hidden=extra_hidden,
    )
