"""`python -m graphrec` is the shell."""

from graphrec.cli import main

main()
