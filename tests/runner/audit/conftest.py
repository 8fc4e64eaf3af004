import pytest
from support.requirements import require_program


@pytest.fixture(autouse=True)
def require_network_namespaces():
    """If bubblewrap works, so do the namespaces with which the audit isolates the network."""
    require_program("bwrap")
