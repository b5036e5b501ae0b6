"""Draw in the terminal the progress of a notebook that runs in another process."""

import json
import os
import sys
import time
from concurrent.futures import wait
from pathlib import Path
from typing import Any

from tqdm import tqdm

from survmark.publish.execute import Execution

_POLL_SECONDS = 0.2
_LOOP = "{desc}: {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed} gone, {remaining} left{postfix}]"
_STEP_LAYOUT = "{desc}: step {n} of {total} [{elapsed}{postfix}]"
_COMPILING = "compiling, first use only"


def follow(execution: Execution, title: str) -> None:
    """Wait for a notebook, showing its current long loop, or else the cell that it has reached."""
    steps = _bar(title, execution.steps, _STEP_LAYOUT)
    loop = None
    unfinished_line = ""
    try:
        with execution.progress_file.open(encoding="utf-8") as reports:
            while not wait([execution.result], _POLL_SECONDS).done:
                *lines, unfinished_line = (unfinished_line + reports.read()).split("\n")
                if lines:
                    loop = _advance_bar(loop, **json.loads(lines[-1]))
                if loop is None:
                    steps.n = execution.step
                shown = steps if loop is None else loop
                shown.set_postfix_str(_COMPILING * _is_recent(execution.compiling_file))
    finally:
        for bar in (loop, steps):
            if bar is not None:
                bar.close()


def overall_bar(label: str, work: float) -> Any:
    """A bar with time left, for work in any unit."""
    return _bar(label, work, _LOOP.replace(" {n}/{total}", ""))


def _is_recent(sign: Path) -> bool:
    return sign.exists() and time.time() - sign.stat().st_mtime < 3


def _advance_bar(bar: Any, label: str, done: int, total: int) -> Any:
    if bar is not None and (
        done >= total or done < bar.n or (bar.desc, bar.total) != (label, total)
    ):
        bar.close()
        bar = None
    if done >= total:
        return None
    if bar is None:
        return _bar(label, total, _LOOP, initial=done)
    bar.update(done - bar.n)
    return bar


def _bar(label: str, total: float, layout: str, initial: int = 0) -> Any:
    bar = tqdm(
        desc=label,
        total=total,
        initial=initial,
        bar_format=layout,
        leave=False,
        position=0,
        miniters=0,
        smoothing=0,
        dynamic_ncols=True,
        disable=os.environ.get("SURVMARK_PROGRESS") == "0" or not sys.stderr.isatty(),
    )
    bar.desc = label  # a disabled bar does not keep it
    return bar
