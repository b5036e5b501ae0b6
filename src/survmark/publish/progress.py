"""Draw in the terminal the progress of a notebook that runs in another process."""

import json
import os
import sys
import time
from concurrent.futures import wait
from typing import Any

from tqdm import tqdm

from survmark.publish.execute import Execution

_POLL_SECONDS = 0.2
_LOOP = "{desc}: {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed} gone, {remaining} left{postfix}]"
_SHARE = _LOOP.replace(" {n}/{total}", "")
_STEPS = "{desc}: step {n} of {total} [{elapsed}{postfix}]"


def follow(execution: Execution, title: str) -> None:
    """Wait for a notebook, showing its current long loop, or else the cell that it has reached."""
    began, unfinished_line, sign = time.time(), "", execution.compiling_file
    label, done, total = "", 0, 0
    bar = progress_bar(title, execution.steps, _STEPS)
    with bar, execution.progress_file.open(encoding="utf-8") as reports:
        while not wait([execution.result], _POLL_SECONDS).done:
            *lines, unfinished_line = (unfinished_line + reports.read()).split("\n")
            for line in lines:
                label, done, total = json.loads(line).values()
                if not done:
                    bar.start_t = time.time()
            if done < total:
                bar.bar_format, bar.desc, bar.n, bar.total = _LOOP, label, done, total
            else:
                bar.bar_format, bar.desc, bar.start_t = _STEPS, title, began
                bar.n, bar.total = execution.step, execution.steps
            is_compiling = sign.exists() and time.time() - sign.stat().st_mtime < 3
            bar.set_postfix_str("compiling, first use only" * is_compiling)


def progress_bar(label: str, total: float, layout: str = _SHARE) -> Any:
    """A bar that is drawn only in a terminal, and leaves nothing behind."""
    is_off = os.environ.get("SURVMARK_PROGRESS") == "0" or not sys.stderr.isatty()
    style: Any = {"leave": False, "smoothing": 0, "dynamic_ncols": True, "disable": is_off}
    return tqdm(desc=label, total=total, bar_format=layout, **style)
