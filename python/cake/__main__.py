"""`python -m cake` is the `cake` command."""

import sys

from cake.cli.main import main

sys.exit(main())
