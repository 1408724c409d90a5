"""Runs `topiclink serve` on a free loopback port."""

import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx


@contextmanager
def serve_kb(kb, *options):
    """Yield a client for the server, which must stop on Ctrl+C and never log a traceback."""
    command = [Path(sys.executable).with_name("topiclink"), "serve", "--kb", kb, "--port", "0", *options]
    with tempfile.NamedTemporaryFile() as file, subprocess.Popen(command, stderr=file) as process:
        log_path = Path(file.name)
        try:
            while not (url_match := re.search(r"(http://\S+) ", log_path.read_text())):
                assert process.poll() is None, log_path.read_text()
                time.sleep(0.05)
            with httpx.Client(base_url=url_match[1], timeout=300, trust_env=False) as client:
                yield client
            process.send_signal(signal.SIGINT)
            process.wait(60)
        finally:
            process.kill()
        assert "Traceback" not in log_path.read_text(), log_path.read_text()


def get_url(client, path="/"):
    return str(client.base_url.join(path))
