"""`python -m clexplore` is the `clexplore` command."""

from clexplore.cli import main

raise SystemExit(main())
