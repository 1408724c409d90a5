"""The command line interface. `main` registers the commands, and the other modules define them.

A command's docstring is its `--help` text. Each command imports its heavy libraries inside the function, so that
`--help` and the other commands start without them.
"""
