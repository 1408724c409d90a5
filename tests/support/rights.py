"""A directory that a command may read but not write, even when the tests run as root."""

import os
import subprocess
from contextlib import contextmanager

_IS_ROOT = os.geteuid() == 0
UNPRIVILEGED_COMMAND = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if _IS_ROOT else []
"""Goes before a command. Without its capabilities, root is a user like any other."""


@contextmanager
def make_read_only(directory):
    """Root gives the directory to another user. Anyone else can only give up the right to write."""
    revoke, restore = (["chown", "65534:65534"], ["chown", "0:0"]) if _IS_ROOT else (["chmod", "a-w"], ["chmod", "u+w"])
    subprocess.run([revoke[0], "-R", revoke[1], directory], check=True)
    try:
        yield
    finally:
        subprocess.run([restore[0], "-R", restore[1], directory], check=True)
