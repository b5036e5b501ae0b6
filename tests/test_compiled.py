"""The kernel cache."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("mark", ["kernel", "inner", "leaf", "inlined"])
def test_an_edit_to_a_called_kernel_reaches_its_cached_caller(tmp_path, mark):
    header = "from survmark.compiled import inlined, inner, kernel, leaf\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from called import base\n@kernel\ndef twice():\n    return 2 * base()\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script = "from outer import twice; print(twice(), len(twice.dispatcher.stats.cache_hits))"

    def run(base):
        (tmp_path / "called.py").write_text(f"{header}@{mark}\ndef base():\n    return {base}\n")
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(5)] == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_a_cached_caller_outlives_the_cache_of_what_it_calls_and_passes_on_its_errors(tmp_path):
    (tmp_path / "pair.py").write_text(
        "import numpy as np\nfrom survmark.compiled import inner, kernel\n"
        "@inner\ndef room(size):\n    return np.ones(size)\n"
        "@kernel\ndef total(size):\n    return room(size).sum()\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script = (
        "from pair import total; print(total(3), len(total.dispatcher.stats.cache_hits)); total(-1)"
    )
    for hits in "01":
        command = [sys.executable, "-B", "-c", script]
        run = subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True)
        assert run.stdout.split() == ["3.0", hits] and "negative dimensions" in run.stderr
        (called,) = (tmp_path / "cache").rglob("pair.room*.nbi")
        called.unlink()
