"""`python -m passerby` is the command line."""

from passerby.app.cli.main import main

main()
