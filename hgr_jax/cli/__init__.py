"""The `hgr` command."""
