"""Scripts that are copied into the sandbox and run on the reviewed project's toolchain. They are never imported."""
