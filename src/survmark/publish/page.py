"""What a chapter calls to show its prose, tables and figures and to record its results."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display
from IPython.utils.dir2 import get_real_method

from survmark.cohort.names import counted
from survmark.io.export import write_csv
from survmark.plots.theme import use_theme
from survmark.publish import shared
from survmark.publish.checklists import HEADER, Checklist
from survmark.publish.exhibits import ShownFigure, ShownTable, captioned, flattened
from survmark.publish.markup import grid_html, inline_html, restyled, text, to_html, verdict_html
from survmark.publish.outputs import DRAWING, IMAGE, TABLE, Outputs
from survmark.publish.results import Claim, CohortSummary, Results, Value, Verdict, plain
from survmark.publish.verdicts import RULE, Found, claims_html, judged, limits
from survmark.resampling.loops import use_cluster

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from survmark.cohort.cohort import Cohort
    from survmark.model.model import Model
    from survmark.validation.model_equation import Equation

__all__ = ["Page", "text"]

_KEYWORDS = shared.__annotations__.keys() - {"predict_at", "seed", "n_jobs", "scheduler"}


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
        self.keywords = {key: v for key, v in given.items() if key in _KEYWORDS and v is not None}
        use_theme()
        # A library's warning would otherwise put a path of this machine in the report.
        warnings.formatwarning = lambda message, category, *_: f"{category.__name__}: {message}\n"
        use_cluster(given.get("scheduler", scheduler))
        if shell := get_ipython():
            shell.display_formatter.formatters["text/html"].for_type(object, self._last_line)
        self.results = Results.started()
        self._checklists: dict[str, Checklist] = {}
        self._outputs = Outputs(os.environ.get("SURVMARK_OUTPUT"))
        self._save()

    def cohort(self, cohort: str, *, censor_at: float | None = None, **columns: Any) -> "Cohort":
        """Open a bundled cohort or a user's file, record its hash and say what it is.

        Args:
            cohort: A bundled cohort's name or a path.
            censor_at: End follow-up at this time.
            **columns: The keywords of ``read_cohort``. They override a bundled cohort's own.
        """
        from survmark.publish.source import open_cohort

        given = {key: value for key, value in columns.items() if value is not None}
        patients, hashes = open_cohort(cohort, given)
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
        size = ", ".join(counted(n, noun) for noun, n in counts.items())
        self.say(f"**{kind}: {text(summary.name)}.** {size}. {text(patients.description)}")
        if patients.batch:
            from survmark.assays.batch import batch_notes

            for note in batch_notes(patients):
                self.warn(text(note))
        return patients

    def patients(self, cohort: "Cohort") -> None:
        """Show how each column was read and the patient flow: tables ``columns`` and ``flow``."""
        from survmark.cohort.describe import columns_table

        columns = columns_table(cohort).reset_index()  # so that names stay as they were typed
        self.table("columns", columns, caption="How each column was read. Check it first.")
        flow = pd.DataFrame(cohort.flow, columns=["Step", "Patients"])
        caption = f"Patient flow, to {len(cohort):,} patients with {cohort.event.sum():,} events."
        self.table("flow", flow, caption=caption)

    def input(self, path: str | Path) -> None:
        """Record the hash of an input file, or of each file in a folder."""
        from survmark.publish.source import file_hashes

        self.results.inputs.update(file_hashes(Path(path)))
        self._save()

    def say(self, markdown: str) -> None:
        """Show computed prose. Pass users' text through :func:`text`."""
        display(Markdown(markdown))

    def methods(self, *sentences: Any) -> None:
        """Show the methods paragraph, and keep it for the checklists and the manuscript.

        A false sentence is left out, so that one can be written ``applies and "It did."``.
        """
        self._outputs.exhibits["methods"] = markdown = " ".join(filter(None, sentences))
        _show(_boxed(to_html(markdown), "methods"))

    def warn(self, markdown: str) -> None:
        """Show and record a statistical warning, or the reason that a section is skipped."""
        self.results.warnings.append(markdown)
        self._save()
        _show(_boxed(f'<p class="sm-warning"><strong>Note.</strong> {inline_html(markdown)}</p>'))

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """If the block fails, warn that this part is missing, and let the report go on."""
        try:
            yield
        except Exception as error:
            self.warn(f"{part} could not be made: {text(str(error) or type(error).__name__)}")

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
        file = self._outputs.save(TABLE, name, partial(write_csv, flattened(frame)))
        self._outputs.exhibits[file] = shown = ShownTable.of(frame, caption, digits, rows)
        _show(_boxed(shown.html(), file))

    def figure(self, name: str, figure: "Figure", *, caption: str, alt: str = "") -> None:
        """Show a figure with a Markdown caption, and save it as PNG and SVG.

        Without ``alt`` text it takes the figure's label, which the package's figures have.
        """
        _show(self._figure(name, figure, caption, alt))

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
        claims = self.results.claims.values()
        table = claims_html([(own, own.found, verdict_html(own.verdict)) for own in claims])
        _show(_boxed(captioned(table, f"Published against found. {RULE}")))

    def model(self, model: "Model", name: str = "model") -> None:
        """Save the chapter's finished model as ``model.json``, or another under its ``name``."""
        self._outputs.save("{}.json", name, model.save)

    def equation(self, printed: "Equation") -> None:
        """Show a model's equation: tables ``equation-steps``, ``equation`` and ``baseline``."""
        # The rule is in a caption, so that it goes into the manuscript with its table.
        if not len(printed.terms):
            self.say(text(printed.rule))
        for name, table, caption in (
            ("equation-steps", printed.steps, "What is done to the recorded values, in order."),
            ("equation", printed.terms, f"The model's terms. {text(printed.rule)}"),
            ("baseline", printed.baselines, "The baseline, for a risk score of zero."),
        ):
            if len(table):
                self.table(name, table, caption=caption, rows=120)

    def checklist(
        self, guideline: str, topics: Mapping[str, str | Sequence[str]], *, evaluation: bool = False
    ) -> None:
        """Show a reporting checklist, in which each item points to what this run made for it.

        Args:
            guideline: ``"REMARK"`` or ``"TRIPOD+AI"``.
            topics: For each topic in ``checklists.yml`` that the chapter covers, the names of its
                tables or figures, or ``"methods"``. A name that this run did not make is passed
                over, and an item left with none is the author's to write.
            evaluation: The study validates a model, and does not develop one.
        """
        given = {name: name for name in ("columns", "flow", "methods")} | dict(topics)
        made = {topic: self._outputs.made(names) for topic, names in given.items()}
        self._checklists[guideline] = checklist = Checklist.of(guideline, made, evaluation)
        table = pd.DataFrame(checklist.rows(str), columns=HEADER)
        self._outputs.save(TABLE, guideline, partial(write_csv, table))
        links = checklist.rows(lambda file: f'<a href="#{file}">{text(file)}</a>')
        _show(_boxed(captioned(grid_html(HEADER, links), checklist.caption)))

    def manuscript(self, names: Sequence[str]) -> None:
        """Save ``manuscript.docx``: the methods, these tables and figures, and any checklists.

        A name that this run did not make is passed over.
        """
        from survmark.publish.manuscript import write_manuscript

        files = self._outputs.made(["methods", *names])
        chosen = {file: self._outputs.exhibits[file] for file in files}
        write = partial(write_manuscript, chosen, [*self._checklists.values()])
        self._outputs.save("{}.docx", "manuscript", write)

    def _figure(self, name: str, figure: "Figure", caption: str = "", alt: str = "") -> str:
        shown = ShownFigure.of(figure, caption, alt)
        self._outputs.save(IMAGE, name, lambda path: path.write_bytes(shown.png))
        file = self._outputs.save(DRAWING, name, lambda path: path.write_bytes(shown.svg))
        self._outputs.exhibits[file] = shown
        return _boxed(shown.html(), file)

    def _last_line(self, value: Any) -> str | None:
        """The HTML for a value that ends a cell."""
        if type(value).__module__ == "matplotlib.figure":
            earlier = sum(file.startswith("figures/") for file in self._outputs.exhibits)
            return self._figure(f"figure-{earlier + 1}", value)
        is_ours = type(value).__module__.startswith("survmark.")
        if is_ours and not hasattr(value, "_repr_html_"):
            table = getattr(value, "table", None)
            value = table() if callable(table) else table
        if isinstance(value, pd.DataFrame | pd.Series):
            return _boxed(ShownTable.of(value, value.attrs.get("caption", "")).html())
        method = get_real_method(value, "_repr_html_")
        html = method() if method else None
        return _boxed(restyled(html)) if is_ours and html else html

    def _save(self) -> None:
        self._outputs.save("{}.json", "results", self.results.write)


def _boxed(html: str, anchor: str = "") -> str:
    # The classes keep MathJax from reading a dollar sign in users' text as maths.
    named = f' id="{anchor}"' if anchor else ""
    return f'<div class="tex2jax_ignore mathjax_ignore"{named}>{html}</div>'


def _show(html: str) -> None:
    display({"text/html": html}, raw=True)
