"""`python -m fpdetect`."""

from fpdetect.cli import main

raise SystemExit(main())
