"""Copy this checkout, so that a timed build starts clean and leaves nothing behind."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
_FIRST_RELEASE = "e08971d"


def copy_checkout(target: Path) -> Path:
    """Copy every file that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


def copy_first_release(target: Path) -> Path:
    """Unpack the first release, which a shallow clone does not have."""
    target.mkdir()
    archive = subprocess.check_output(["git", "archive", _FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=target, check=True)
    return target
