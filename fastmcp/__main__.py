"""`python -m fastmcp` is the `fastmcp` command."""

import sys

from fastmcp.cli import main

if __name__ == "__main__":
    sys.exit(main())
