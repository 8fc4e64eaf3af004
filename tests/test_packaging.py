"""The package list in pyproject.toml matches the source tree."""

import tomllib

from support.requirements import REPOSITORY

DATA_PACKAGES = {"trace_evals.profiles", "trace_evals.scenarios"}


def test_package_list_equals_directories_with_init_file():
    settings = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["setuptools"]
    expected_packages = set(DATA_PACKAGES)
    for package, directory in settings["package-dir"].items():
        if package not in DATA_PACKAGES:
            for init_file in (REPOSITORY / directory).rglob("__init__.py"):
                expected_packages.add(".".join(["trace_evals", *init_file.parent.relative_to(REPOSITORY).parts]))
    assert set(settings["packages"]) == expected_packages
