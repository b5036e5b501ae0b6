"""What a chapter calls to show its prose, tables and figures and to record its results."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display
from IPython.utils.dir2 import get_real_method
from matplotlib.figure import Figure

from survmark.io.export import write_csv
from survmark.plots.theme import readable, use_theme
from survmark.publish import shared
from survmark.publish.markup import inline_html, table_html, text
from survmark.publish.results import (
    Claim,
    CohortSummary,
    Results,
    Value,
    Verdict,
    installed_versions,
    plain,
)
from survmark.publish.source import file_hashes, open_cohort
from survmark.publish.verdicts import RULE, Found, judged, limits, run_html
from survmark.resampling.loops import use_cluster

if TYPE_CHECKING:
    from survmark.cohort.cohort import Cohort
    from survmark.model.model import Model

__all__ = ["Page", "text"]

_KEYWORDS = [
    name
    for name in shared.__annotations__
    if name not in ("predict_at", "seed", "n_jobs", "scheduler")
]
_DOTS_PER_INCH = 150
# These classes keep MathJax from reading a dollar sign in users' text as maths.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
_PLAIN = "hazard_ratio risk_score risk_group difference variable marker term strategy sample gene"
_HEADERS = {name: name.replace("_", " ").capitalize() for name in _PLAIN.split()}
_HEADERS |= {"coef": "Coefficient", "se": "SE"}


class Page:
    """A chapter's page: shows each result in the notebook and saves it beside the report.

    Files are written to the folder named by the environment variable ``SURVMARK_OUTPUT``, which
    ``survmark run`` sets. Without it, as in plain Jupyter, results are only shown.

    From here on, a table, a figure or a result with a ``table()`` that ends a cell is shown in the
    page's style.

    Args:
        parameters: The notebook's ``globals()``, from which the shared parameters are taken.
        scheduler: Address of a Dask scheduler on which long loops run, if not among those.

    Attributes:
        keywords: The cohort's keywords that are set, for :meth:`cohort`.
    """

    def __init__(
        self, parameters: Mapping[str, Any] | None = None, *, scheduler: str | None = None
    ) -> None:
        given = parameters or {}
        self.keywords = {key: given[key] for key in _KEYWORDS if given.get(key) is not None}
        use_theme()
        use_cluster(given.get("scheduler", scheduler))
        if shell := get_ipython():
            shell.display_formatter.formatters["text/html"].for_type(object, self._last_line)
        self.results = Results(versions=installed_versions())
        self._names: dict[tuple[str, str], dict[str, int]] = {}
        self._folder = os.environ.get("SURVMARK_OUTPUT")
        self._save()

    def cohort(
        self,
        cohort: str,
        *,
        time_unit: str | None = None,
        censor_at: float | None = None,
        **columns: Any,
    ) -> "Cohort":
        """Open a bundled cohort or a user's file, record its hash and say what it is.

        Args:
            cohort: A bundled cohort's name or a path.
            time_unit: What the times are measured in.
            censor_at: End follow-up at this time.
            **columns: The keywords of ``read_cohort``. They override a bundled cohort's own.
        """
        given = {key: value for key, value in columns.items() if value is not None}
        patients, hashes = open_cohort(cohort, time_unit, given)
        if censor_at is not None:
            patients = patients.censor(censor_at)
        summary = CohortSummary(
            name=patients.name or cohort,
            simulated=patients.simulated,
            patients=len(patients),
            events=int(patients.event.sum()),
        )
        self.results.inputs.update(hashes)
        self.results.cohorts.append(summary)
        self._save()
        kind = "Simulated cohort" if summary.simulated else "Cohort"
        counts = {"patient": summary.patients, "event": summary.events}
        counts |= {"marker": len(patients.markers)} if patients.markers else {}
        size = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        self.say(f"**{kind}: {text(summary.name)}.** {size}. {text(patients.description)}")
        return patients

    def input(self, path: str | Path) -> None:
        """Record the hash of an input file, or of each file in a folder."""
        self.results.inputs.update(file_hashes(Path(path)))
        self._save()

    def say(self, markdown: str) -> None:
        """Show computed prose. Pass users' text through :func:`text`."""
        display(Markdown(markdown))

    def warn(self, markdown: str) -> None:
        """Show and record a statistical warning, or the reason that a section is skipped."""
        self.results.warnings.append(markdown)
        self._save()
        _show(
            f'<p class="sm-warning {_NO_MATHS}"><strong>Note.</strong> {inline_html(markdown)}</p>'
        )

    def table(
        self,
        name: str,
        frame: pd.DataFrame | pd.Series,
        *,
        caption: str,
        digits: int = 3,
        rows: int = 100,
    ) -> None:
        """Show a table's first ``rows`` rounded to ``digits`` decimals, and save all of it as CSV.

        The caption is Markdown; headers and cells are plain text. An index that is named, or is
        not whole numbers, becomes the first column.
        """
        if path := self._path("tables", name, ".csv"):
            write_csv(_flattened(frame), path)
        _show(_table(frame, caption, digits, rows))

    def figure(self, name: str, figure: Figure, *, caption: str, alt: str) -> None:
        """Show a figure with a Markdown caption and alt text, and save it as a PNG file."""
        _show(self._figure(name, figure, caption, alt))

    def _figure(self, name: str, figure: Figure, caption: str, alt: str) -> str:
        image = BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, bbox_inches="tight")
        if figure.canvas.manager is not None:
            from matplotlib.pyplot import close

            close(figure)  # or Jupyter would show it a second time
        if path := self._path("figures", name, ".png"):
            path.write_bytes(image.getvalue())
        source = "data:image/png;base64," + b64encode(image.getvalue()).decode()
        picture = f'<img src="{source}" alt="{escape(alt)}" style="max-width:100%">'
        return _captioned(picture, caption, "sm-figure")

    def record(self, name: str, value: Any, error: Any = None) -> None:
        """Record a number, text, or a list, dict or Series of them in ``results.json``.

        ``error`` is the Monte Carlo standard error of a sampler or search, as one number or in the
        shape of ``value``. It is for the reader: ``survmark book --check`` allows only rounding.
        """
        self.results.values[name] = Value(value=plain(value), error=plain(error))
        self._save()

    def claim(
        self,
        name: str,
        *,
        claim: str,
        published: str,
        found: Found | str,
        verdict: Verdict | None = None,
        **terms: Any,
    ) -> None:
        """Judge a study's claim, and record it for :meth:`claims` and the book's scoreboard.

        ``found`` and ``terms`` are those of ``survmark.publish.verdicts.judged``, which gives the
        verdict. Only where ``found`` is text does the chapter give its own. Text is Markdown.
        """
        if isinstance(found, str) and verdict:
            judgement = Claim(claim=claim, published=published, found=found, verdict=verdict)
        elif isinstance(found, str) or verdict:
            raise ValueError("Give found as numbers and no verdict, or as text with a verdict.")
        else:
            judgement = judged(claim, published, found, **terms)
            if found is not None:
                self.record(f"claim: {name}", limits(found))
        self.results.claims[name] = judgement
        self._save()

    def claims(self) -> None:
        """Show the claims recorded so far: published against found."""
        table = run_html(list(self.results.claims.values()))
        _show(_captioned(table, f"Published against found. {RULE}", "sm-table"))

    def model(self, model: "Model") -> None:
        """Save the chapter's finished model as ``model.json``."""
        if path := self._path("", "model", ".json"):
            model.save(path)

    def _last_line(self, value: Any) -> str | None:
        """The HTML for a value that ends a cell."""
        if isinstance(value, Figure):
            panels = [f"{axes.get_ylabel()} against {axes.get_xlabel()}" for axes in value.axes]
            name = f"figure-{sum(kind == 'figures' for kind, _ in self._names) + 1}"
            return self._figure(name, value, "", value.get_label() or "; ".join(panels))
        if type(value).__module__.startswith("survmark.") and not hasattr(value, "_repr_html_"):
            table = getattr(value, "table", None)
            value = table() if callable(table) else table
        if isinstance(value, pd.DataFrame | pd.Series):
            return _table(value, value.attrs.get("caption", ""))
        method = get_real_method(value, "_repr_html_")
        return method() if method else None

    def _path(self, kind: str, name: str, suffix: str) -> Path | None:
        if not self._folder:
            return None
        # A name may hold users' text, and two names may differ only in what a file name cannot.
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:80] or "unnamed"
        namesakes = self._names.setdefault((kind, stem), {})
        if position := namesakes.setdefault(name, len(namesakes)):
            stem += f".{position + 1}"
        folder = Path(self._folder, kind)
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (stem + suffix)

    def _save(self) -> None:
        if path := self._path("", "results", ".json"):
            self.results.write(path)


def _flattened(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    names = frame.index.names
    if any(names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in names], allow_duplicates=True)
    headers = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    return frame.set_axis(headers, axis="columns").reset_index(drop=True)


def _for_reading(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The flattened table with readable row labels, and words for the package's column names."""
    flat = _flattened(
        table.rename(index=lambda row: readable(row) if isinstance(row, str) else row)
    )
    interval = {"low": "95% low", "high": "95% high"}
    return flat.rename(columns=_HEADERS | (interval if interval.keys() <= {*flat.columns} else {}))


def _table(frame: pd.DataFrame | pd.Series, caption: str, digits: int = 3, rows: int = 100) -> str:
    if len(frame) > rows:
        caption += f" The first {rows} of {len(frame):,} rows are shown."
    return _captioned(table_html(_for_reading(frame.head(rows)), digits), caption, "sm-table")


def _captioned(body: str, caption: str, kind: str) -> str:
    words = f"<figcaption>{inline_html(caption)}</figcaption>" if caption else ""
    content = words + body if kind == "sm-table" else body + words
    return f'<div class="{_NO_MATHS}"><figure class="{kind}">{content}</figure></div>'


def _show(html: str) -> None:
    display({"text/html": html}, raw=True)
