"""`python -m hgr_jax` is the `hgr` command."""

import sys

from hgr_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
