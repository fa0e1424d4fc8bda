"""One module for each command, with a function `run_command(args)`."""
