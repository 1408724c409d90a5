"""Create the virtual environments of the peers and of the last release."""

import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
RELEASE_COMMIT = "ce0e2e8"
ANNIF_REQUIREMENT = "annif[omikuji]==1.5.0"


def ensure_environment(directory: Path, *pip_arguments: str) -> Path:
    """Create a virtual environment with the given packages, unless it exists, and return its `bin` directory."""
    if not (directory / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin" / "pip", "install", "--quiet", *pip_arguments], check=True)
        (directory / "ready").touch()
    return directory / "bin"


def install_annif(work_directory: Path) -> Path:
    """Return the Python interpreter of an environment with Annif."""
    return ensure_environment(work_directory / "annif", ANNIF_REQUIREMENT) / "python"


def install_release(work_directory: Path) -> Path:
    """Install the last release from this repository's history, and return its `topiclink` executable.

    The benchmarks use the release only through its command line, because its internal names differ from today's.
    """
    archive = work_directory / f"{RELEASE_COMMIT}.tar.gz"
    command = ["git", "archive", "--prefix=topiclink/", f"--output={archive}", RELEASE_COMMIT]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True)
    # pip's cache may contain an hnswlib that was compiled for this processor, whereas the current build is portable.
    return ensure_environment(work_directory / RELEASE_COMMIT, "--no-cache-dir", f"{archive}[server]") / "topiclink"
