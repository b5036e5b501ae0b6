"""Write the book's reference pages from the source, the benchmarks and the bibliography files."""

import ast
import csv
import re
from argparse import ArgumentParser, HelpFormatter, _SubParsersAction
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from survmark.publish.arguments import parser
from survmark.publish.chapters import all_chapters
from survmark.publish.markup import grid_html, text
from survmark.publish.parameters import Parameter, as_typed


def write_reference(root: Path, folder: Path) -> None:
    """Write the files that the pages in ``book/reference`` include."""
    speed = root / "benchmarks" / "results" / "speed.md"
    files = {
        "commands.md": _commands(),
        "parameters.md": _parameters(root),
        "studies.md": _study_tables(root / "benchmarks"),
        "speed.md": speed.read_text("utf-8") if speed.is_file() else "No timings are recorded.\n",
        "references.bib": _bibliography(root / "book" / "bibliography"),
    }
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")


def _commands() -> str:
    commands = next(a for a in parser()._actions if isinstance(a, _SubParsersAction))
    return "\n".join(_command(name, command) for name, command in commands.choices.items())


def _command(name: str, command: ArgumentParser) -> str:
    formatter = HelpFormatter(command.prog, width=80)
    formatter.add_usage(None, command._actions[1:], command._mutually_exclusive_groups, prefix="")
    rows = [
        [f"`{formatter._format_action_invocation(action)}`", text(action.help)]
        for action in command._actions[1:]  # the first is --help
    ]
    return (
        f"## {name}\n\n{text(command.description)}\n\n```text\n{formatter.format_help()}```\n\n"
        f"{grid_html(['Argument', 'Meaning'], rows)}\n"
    )


def _parameters(root: Path) -> str:
    """The parameters that most chapters share, once, and then each chapter's own."""
    chapters = all_chapters(root / "notebooks").values()
    uses = defaultdict(list)
    for chapter in chapters:
        for parameter in chapter.parameters.values():
            uses[parameter.name, as_typed(parameter.default)].append(parameter)
    shared = {
        found[0].name: found[0] for found in uses.values() if len(found) > len(chapters) * 2 / 3
    }
    sections = [f"## Shared by most chapters\n\n{_parameter_table(shared.values())}"]
    for chapter in chapters:
        same = [
            name
            for name, parameter in chapter.parameters.items()
            if name in shared and shared[name].default == parameter.default
        ]
        own = [parameter for name, parameter in chapter.parameters.items() if name not in same]
        also = f"Shared parameters: {', '.join(f'`{name}`' for name in same)}." if same else ""
        sections.append(
            f"## {chapter.name}\n\n*{chapter.title}*\n\n{also}\n\n{_parameter_table(own)}"
        )
    return "\n".join(sections)


def _parameter_table(parameters: Iterable[Parameter]) -> str:
    rows = [
        [
            f"`{p.name}`",
            f"`{as_typed(p.default)}`",
            f'{_prose(p.meaning)} <span class="sm-type">{text(p.annotation)}</span>',
        ]
        for p in parameters
    ]
    return grid_html(["Name", "Default", "Meaning"], rows) + "\n"


def _prose(comment: str) -> str:
    """A comment is plain text, apart from what it puts in backticks."""
    return re.sub(r"`[^`]*`|[^`\s]+", lambda m: m[0] if m[0][0] == "`" else text(m[0]), comment)


def _study_tables(folder: Path) -> str:
    sections = []
    for path in sorted(folder.glob("results/studies/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(line.replace("`", "") for line in file))
        # Rows often share a method, which is then told once, below the table.
        methods = list(dict.fromkeys(row["method"] for row in rows))
        table = [
            [*map(text, (r["claim"], r["target"], r["found"], methods.index(r["method"]) + 1))]
            for r in rows
        ]
        notes = "".join(f"{number}. {text(how)}\n" for number, how in enumerate(methods, 1))
        script = ast.parse((folder / "studies" / f"{path.stem}.py").read_bytes())
        purpose = (ast.get_docstring(script) or path.stem).partition("\n")[0]
        # The command is printed below the heading.
        heading = purpose.partition(": ``")[0].rstrip(".").replace("`", "")

        sections.append(
            f"### {text(heading)}\n\n"
            f"`python -m benchmarks.studies.{path.stem}`\n\n"
            f"{grid_html(['Claim', 'Target', 'Found', 'Method'], table)}\n\n"
            f":::{{div}} sm-methods\n{notes}:::\n"
        )
    return "\n".join(sections) or "No studies are recorded.\n"


def _bibliography(folder: Path) -> str:
    """All the BibTeX files as one, with a work that two of them cite listed once."""
    works: dict[str, str] = {}
    for path in sorted(folder.glob("*.bib")):
        for entry in re.findall(r"(?ms)^@.*?(?=^@|\Z)", path.read_text("utf-8")):
            name = re.search(r"(?i)\bdoi\s*=\s*(\S+)", entry)
            name = name or re.search(r"(?i)\btitle\s*=(.+)", entry)
            works.setdefault(re.sub(r"\W", "", name[1].lower()) if name else entry, entry)
    # Nothing cites a key, and two files may use one key for different works.
    entries = enumerate(works.values())
    return "\n".join(re.sub(r"\{[^,]*,", f"{{work{n},", entry, count=1) for n, entry in entries)
