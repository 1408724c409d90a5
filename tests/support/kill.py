"""Run a command and kill it at the Nth checkpoint: `python -m tests.support.kill N ARGUMENTS...`.

There is a checkpoint in each stage, once its files are written, and after each of the two files of a commit.
"""

import os
import signal
import sys
from itertools import count

from topiclink.cli.main import main
from topiclink.storage.writer import GenerationWriter

checkpoint_indices = count()
fatal_index = int(sys.argv.pop(1))


def add_checkpoint(function):
    def run(*arguments):
        result = function(*arguments)
        if next(checkpoint_indices) == fatal_index:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return run


build_artifact = GenerationWriter._build_artifact
GenerationWriter._build_artifact = lambda self, path, build: build_artifact(self, path, add_checkpoint(build))
GenerationWriter._replace_file = add_checkpoint(GenerationWriter._replace_file)
main()
