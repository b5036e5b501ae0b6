"""The commands' names, arguments and help."""

from argparse import ArgumentParser
from pathlib import Path


def parser() -> ArgumentParser:
    """The parser, from which the book's command reference is also written."""
    root = ArgumentParser(
        prog="survmark", description="Build and validate prognostic biomarker models."
    )
    root.add_argument("--version", action="store_true", help="print the version")
    subcommands = root.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        sub = subcommands.add_parser(name, help=purpose, description=purpose.capitalize() + ".")
        sub.set_defaults(command=name)
        return sub

    sub = command("list", "list the chapters, or one chapter's parameters")
    sub.set_defaults(command="list_chapters")
    sub.add_argument("chapter", nargs="?", metavar="CHAPTER", help="the chapter to describe")

    sub = command("run", "run a chapter and write its report")
    sub.add_argument(
        "chapter", metavar="CHAPTER", help="a chapter's name, or the path of a .py notebook"
    )
    sub.add_argument(
        "-p",
        dest="pairs",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter; values are YAML, as in -p markers '[ESR1, PGR]'",
    )
    sub.add_argument(
        "-f", dest="file", type=Path, help="read parameters from a YAML file; -p overrides it"
    )
    sub.add_argument("--out", type=Path, required=True, metavar="DIR", help="the output folder")
    sub.add_argument("--page", help="start from this book page's parameters")
    sub.add_argument("--quick", action="store_true", help="use the book page's lighter settings")
    sub.add_argument("--traceback", action="store_true", help="show where in the code it failed")

    sub = command("predict", "apply a saved model to a table of patients")
    sub.add_argument("model", type=Path, metavar="MODEL", help="a model.json")
    sub.add_argument("table", type=Path, metavar="FILE", help="the patients, one to a row")
    sub.add_argument("--out", type=Path, required=True, metavar="CSV", help="the file to write")
    sub.add_argument("--id", metavar="COLUMN", help="the column of patient ids to carry over")
    sub.add_argument(
        "--at", type=float, metavar="TIME", help="the time of absolute risk, in the model's unit"
    )
    sub.add_argument(
        "--calibrate",
        action="store_true",
        help="first calibrate the model to this table's batch, study or assay",
    )
    sub.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")
    sub.add_argument(
        "--marker-file", type=Path, metavar="FILE", help="a second table that holds the markers"
    )
    sub.add_argument(
        "--annotation", type=Path, metavar="GPL", help="turn a GEO series' probes into genes"
    )

    sub = command("fetch", "download GEO series into the cache")
    sub.description = "Download GEO series into the cache, and print their paths."
    sub.add_argument("accessions", nargs="+", metavar="GSE", help="a series, such as GSE2034")

    sub = command("book", "run every chapter and build the book (in a clone)")
    sub.add_argument("--quick", action="store_true", help="use each page's lighter settings")
    mode = sub.add_mutually_exclusive_group()
    mode.add_argument(
        "--check", action="store_true", help="fail if a result has drifted from the committed one"
    )
    mode.add_argument("--update", action="store_true", help="rewrite the committed results")
    sub.add_argument(
        "--only",
        nargs="*",
        metavar="PAGE",
        help="run only these pages, and build the book from them and the pages run earlier",
    )

    sub = command("students", "write the chapters without their solutions")
    sub.add_argument("--out", type=Path, required=True, metavar="DIR", help="the output folder")
    return root
