"""The sentences of a comparison's report, written from its results and parameters."""

from importlib.metadata import version

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cohort.units import written_time
from survmark.publish.markup import text
from survmark.selection.groundwork import MOST_FOR_NORMAL_MODEL
from survmark.selection.strategies import STRATEGIES
from survmark.validation.compare import Comparison

_NAMED_MARKERS = 12
_NEARLY = 0.01
_ENOUGH_EVENTS = 100
_EVENTS_PER_VARIABLE = 10


def plain_answer(comparison: Comparison, cohort: Cohort) -> str:
    """Which model to use, how well it will do, and whether the markers add anything."""
    summary, name, model = comparison.summary, comparison.recommended, comparison.model
    markers = [variable for variable in model.variables if variable not in cohort.clinical]
    clinical = len(model.variables) - len(markers)
    parts = [_count(clinical, "clinical variable")] if clinical else []
    parts.append(_count(len(markers), "marker"))
    named = f" ({text(', '.join(markers))})" if 0 < len(markers) <= _NAMED_MARKERS else ""
    lines = [
        f"**Recommended model: {text(name)}.** It ranked held-out patients best of "
        f"{_count(len(summary), 'strategy', 'strategies')}. Fitted to all {len(cohort):,} "
        f"patients, it uses {' and '.join(parts)}{named}.",
        f"**Expected performance in new patients like these: C = {comparison.expected:.2f}.** "
        "A coin toss scores 0.5. The figure is corrected for picking the winner, whose own "
        f"cross-validated C was {summary['c_index'].iloc[0]:.2f}.",
    ]
    if comparison.expected.low <= 0.5:
        lines[-1] += " The interval includes 0.5, so do not rely on this model."
    if (gain := comparison.gain) is not None:
        claim = "add to the clinical variables" if cohort.clinical else "predict the outcome"
        found = (
            "There is evidence" if comparison.markers_add_value else "There is no clear evidence"
        )
        baseline = "the clinical model" if cohort.clinical else "a coin toss"
        lines.append(
            f"**{found} that the markers {claim}.** Against {baseline}, the best strategy with "
            f"markers changes C by {gain:+.3f}, corrected in the same way."
        )
        if cohort.clinical and not comparison.markers_add_value:
            lines[-1] += " On this evidence, the clinical model is a reasonable choice."
    close = summary[summary["c_index"] >= summary["c_index"].iloc[0] - _NEARLY]["markers"]
    if close.min() <= close.iloc[0] / 2 < close.iloc[0]:
        lines.append(
            f"**If markers are costly,** {text(close.idxmin())} came within {_NEARLY} of the best "
            f"with {f'{close.min():.3g} on average' if close.min() else 'no markers'}."
        )
    return "\n".join(f"- {line}" for line in lines)


def events_warning(cohort: Cohort) -> str | None:
    """A warning if the cohort has too few events, by the usual rules of thumb."""
    events, candidates = int(cohort.event.sum()), len(cohort.variables)
    faults = []
    if events < _ENOUGH_EVENTS:
        faults.append(f"With under {_ENOUGH_EVENTS}, estimates of performance are imprecise.")
    if events < _EVENTS_PER_VARIABLE * candidates:
        faults.append(
            f"That is {events / candidates:.2g} for each of {candidates:,} candidate variables; "
            f"with under {_EVENTS_PER_VARIABLE}, which markers are chosen owes much to chance."
        )
    return f"There are only {events:,} events. {' '.join(faults[::-1])}" if faults else None


def methods_paragraph(
    comparison: Comparison, cohort: Cohort, *, censor_at: float | None, seed: int
) -> str:
    """A statistical methods section for this very run."""
    names, model = list(comparison.summary.index), comparison.model
    described = "; ".join(
        STRATEGIES[name].description if name in STRATEGIES else text(name) for name in names
    )
    design = (
        f"leaving out each of {comparison.folds} studies in turn"
        if comparison.by_study
        else f"{_count(comparison.repeats, 'repeat')} of {comparison.folds}-fold "
        "cross-validation, with folds balanced on events"
    )
    clinical = f" ({text(', '.join(cohort.clinical))})" if cohort.clinical else ""
    candidates = len(cohort.variables) - len(cohort.clinical)
    sentences = [
        f"We analysed {len(cohort):,} {'simulated ' * cohort.simulated}patients with "
        f"{cohort.event.sum():,} events, {_count(len(cohort.clinical), 'clinical variable')}"
        f"{clinical} and {_count(candidates, 'candidate marker')}.",
        censor_at and f"Follow-up was censored at {_when(censor_at, cohort)}.",
        "All models were Cox proportional-hazards models with Efron's rule for ties"
        + (f", stratified by {text(cohort.strata)}" if cohort.strata else "")
        + ", in which numeric variables entered linearly.",
        f"We compared {_count(len(names), 'strategy', 'strategies')} by {design}: {described}.",
        model.batch and f"Markers were put on a common scale within each {text(model.batch)}.",
        _gaps(cohort, names),
        comparison.repeated_rows
        and f"{_count(comparison.repeated_rows, 'record')} seemed to repeat a patient, and no "
        "patient was on both sides of a split.",
        "Every step, including scaling, selection and tuning, was repeated in each training set.",
        "Discrimination was Harrell's C among held-out patients. We corrected the best strategy's "
        f"C for its selection, and took 95% intervals, from {comparison.bootstraps:,} bootstrap "
        "samples of the out-of-fold predictions (Tsamardinos et al. 2018).",
        f"The best strategy ({text(comparison.recommended)}) was then fitted to all patients, and "
        "risk groups were divided at its median score.",
        "Absolute risks ignore competing causes.",
        f"Analyses used survmark {version('survmark')} with seed {seed}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _gaps(cohort: Cohort, names: list[str]) -> str:
    share = np.isnan(cohort.values).mean()
    if not share:
        return "No value was missing."
    few = len(cohort.variables) <= MOST_FOR_NORMAL_MODEL
    imputing = [name for name in names if name in STRATEGIES and STRATEGIES[name].imputes]
    return (
        f"Missing values ({share:.2%}) were filled by "
        + ("their conditional means under a normal model" if few else "medians")
        + (f", or for {' and '.join(imputing)} by multiple imputation" if imputing else "")
        + "; a held-out patient's outcome was never used."
    )


def _when(time: float, cohort: Cohort) -> str:
    return text(written_time(time, cohort.time_unit))


def _count(number: int, noun: str, plural: str | None = None) -> str:
    return (
        f"{number:,} {noun if number == 1 else plural or noun + 's'}" if number else f"no {noun}s"
    )
