"""`python -m crosslens`."""

from crosslens.cli import main

main()
