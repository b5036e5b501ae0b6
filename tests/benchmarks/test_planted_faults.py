"""The planted faults keep up with the code that they are planted in."""

import pytest

from benchmarks.checkout import ROOT
from benchmarks.studies.planted_faults import FAULTS


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.what)
def test_each_fault_has_one_place(fault):
    assert (ROOT / fault.file).read_text(encoding="utf-8").count(fault.sound) == 1
