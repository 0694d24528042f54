"""The `stridescope` command."""
