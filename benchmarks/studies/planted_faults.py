"""Does the book's check notice a fault?

Each fault is planted alone in a copy of the checkout, whose quick check must then fail.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.checkout import copy_checkout
from benchmarks.launch import SURVMARK
from benchmarks.studies.record import write_study


class Fault(NamedTuple):
    what: str
    pages: str
    file: str
    sound: str
    faulty: str


FAULTS = (
    Fault(
        "Batches are scaled with the test patients",
        "gene-signature",
        "src/survmark/studies/chacolla/splits.py",
        'self.train = prepared(self.raw["Training set"], self.learners)',
        "self.train = prepared(cohort, self.learners).take(~held)",
    ),
    Fault(
        "Gaps are filled before the folds are made",
        "imputation",
        "src/survmark/validation/cross_validation.py",
        "_Job(cohort, entered,",
        "_Job(__import__('survmark.model').model.fill_median(cohort).as_recorded(), entered,",
    ),
    Fault(
        "Genes are screened with the test patients",
        "gene-signature",
        "notebooks/gene-signature.py",
        "ranked_markers(train)",
        "ranked_markers(split.everyone)",
    ),
    Fault(
        "A fold is trained on its own test patients",
        "compare",
        "src/survmark/validation/cross_validation.py",
        "~np.isin(job.patient, job.patient[tested])",
        "np.ones(len(tested), bool)",
    ),
    Fault(
        "Nested cross-validation selects with the outer test fold",
        "nested-cv",
        "src/survmark/selection/nested/outer.py",
        "design, train, training, rng)",
        "design, problem.risk, training | True, rng)",
    ),
    Fault(
        "Hazard ratios have the wrong sign",
        "compare nested-cv",
        "src/survmark/cox/inference.py",
        "ratio, low, high = np.exp(coef),",
        "ratio, low, high = np.exp(-coef),",
    ),
    Fault(
        "Tied times follow Breslow's rule in place of Efron's",
        "primer-checking",
        "src/survmark/model/cox.py",
        'ties: str = "efron", ridge',
        'ties: str = "breslow", ridge',
    ),
    Fault(
        "Tied scores earn 0.4 in place of a half",
        "nested-cv",
        "src/survmark/metrics/auc.py",
        '0.5 if ties == "half"',
        '0.4 if ties == "half"',
    ),
    Fault(
        "A verdict is flipped",
        "nested-cv",
        "src/survmark/publish/verdicts.py",
        'verdict: Verdict = "unclear"',
        'verdict: Verdict = "holds"',
    ),
    Fault(
        "Rubin's rules lose their correction for few imputations",
        "primer-missing-data",
        "src/survmark/imputation/pooling.py",
        "(1 + 1 / count) * draws.var",
        "draws.var",
    ),
    Fault(
        "Censoring weights count the censored twice",
        "validate primer-judging",
        "src/survmark/metrics/censoring.py",
        "lost / np.maximum(lost + later, 1)",
        "lost / np.maximum(2 * lost + later, 1)",
    ),
)


def checked(copy: Path, pages: list[str]) -> tuple[int, list[str]]:
    """The quick check's exit status, and what it printed."""
    run = subprocess.run(
        [SURVMARK, "book", "--quick", "--check", "--only", *pages],
        cwd=copy,
        env=os.environ | {"PYTHONPATH": str(copy / "src")},
        capture_output=True,
        text=True,
    )
    return run.returncode, run.stderr.splitlines()


def caught(copy: Path, fault: Fault) -> str:
    """For each of the fault's pages, the check's first complaint."""
    path = copy / fault.file
    source = path.read_text(encoding="utf-8")
    path.write_text(source.replace(fault.sound, fault.faulty), encoding="utf-8")
    found = [complaint(copy, page) for page in fault.pages.split()]
    path.write_text(source, encoding="utf-8")
    return "; ".join(found)


def complaint(copy: Path, page: str) -> str:
    for line in checked(copy, [page])[1]:
        if f"page {page}:" in line:
            return line.partition(", ")[2]
        if f"Page {page} failed" in line:  # a chapter's own assertion
            return line.partition("not built. ")[2][:70].strip(": ")
    return f"NOT CAUGHT on {page}"


def main() -> None:
    method = "The first line of survmark book --quick --check, on the pages that the fault touches."
    with TemporaryDirectory() as folder:
        copy = copy_checkout(Path(folder, "copy"))
        status, lines = checked(copy, sorted({p for fault in FAULTS for p in fault.pages.split()}))
        rows = [("No fault", "passes", lines[-1] if status else "passes", method)]
        rows += [(fault.what, "fails", caught(copy, fault), method) for fault in FAULTS]
    write_study("planted_faults", rows)


if __name__ == "__main__":
    main()
