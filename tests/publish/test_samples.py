"""Every Python and shell sample in the README, how-to and reference pages runs, in order.

A sample that needs the network, a cluster or a build of the whole book is fenced as ``console``.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from survmark.publish.arguments import parser
from survmark.publish.chapters import find_chapter
from survmark.publish.parameters import parse_value
from survmark.publish.run import checked_parameters

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("book/how-to/*.md"))]
PAGES += [
    page for page in sorted(ROOT.glob("book/reference/*.md")) if b"```python" in page.read_bytes()
]


def samples(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_samples_run(page, tmp_path, user_environment):
    steps = []
    for language, code in samples(page):
        assert re.fullmatch(r"python|bash|console|text|yaml|json|csv|bibtex|\{.*", language)
        if language == "python":
            steps.append(code)
        elif language == "bash":
            command = ["bash", "-euo", "pipefail", "-c", code]
            steps.append(f"__import__('subprocess').run({command!r}, check=True)")
    assert steps, "the page has no sample that runs"
    command = [sys.executable, "-c", "\n".join(steps)]
    done = subprocess.run(
        command, cwd=tmp_path, env=user_environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_commands_that_cannot_run_here_are_at_least_understood():
    shown = [code for page in PAGES for language, code in samples(page) if language == "console"]
    commands = re.findall(
        r"(?m)^(?:\$ )?(?:\S*/)?survmark (.*)", "".join(shown).replace("\\\n", "")
    )
    assert commands
    for command in commands:
        options = parser().parse_args(shlex.split(command, comments=True))
        if hasattr(options, "pairs"):
            given = {name: parse_value(value) for name, value in options.pairs}
            checked_parameters(find_chapter(options.chapter), given)
