"""`python -m oarlock`, for where the `oarlock` command is not on the path."""

from oarlock.cli import main

raise SystemExit(main())
