"""The kernel cache."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("mark", ["kernel", "inner"])
def test_an_edit_to_a_called_kernel_reaches_its_cached_caller(tmp_path, mark):
    header = "from survmark.compiled import inner, kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from called import base\n@kernel\ndef twice():\n    return 2 * base()\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script = "from outer import twice; print(twice(), len(twice.stats.cache_hits))"

    def run(base):
        (tmp_path / "called.py").write_text(f"{header}@{mark}\ndef base():\n    return {base}\n")
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(5)] == [["2", "0"], ["2", "1"], ["10", "0"]]
