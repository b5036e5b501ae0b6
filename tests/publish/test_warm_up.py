"""Compiling ahead of a first run."""

import os

import psutil
import pytest

from survmark.cox.descent import descend
from survmark.cox.lanes import fit_each
from survmark.publish import warm_up
from survmark.selection.bayesian.moves import move_models


def children():
    return set(psutil.Process().children())


@pytest.fixture
def done(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "_DONE", tmp_path / "done")
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    return warm_up._DONE


def test_the_second_process_ends_with_the_run(done):
    before = children()
    with pytest.raises(KeyboardInterrupt), warm_up.compiling_ahead(-1):
        (second,) = children() - before
        raise KeyboardInterrupt
    assert not second.is_running()


def test_none_starts_on_one_core_or_a_second_time(done):
    before = children()
    with warm_up.compiling_ahead(1):
        assert children() <= before
    done.touch()
    with warm_up.compiling_ahead(-1):
        assert children() <= before


def test_it_reaches_the_kernels_that_come_late():
    warm_up.use_late_kernels()  # in use, an error here would pass unseen
    assert all(late.dispatcher.signatures for late in (move_models, descend, fit_each))
