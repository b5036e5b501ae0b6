"""The sentences of a comparison's report, written from its results and parameters."""

from functools import partial
from importlib.metadata import version

import numpy as np

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import counted
from survmark.cohort.units import DAYS, days_in, written_time
from survmark.model.model import Model
from survmark.publish.markup import text
from survmark.selection.groundwork import MOST_FOR_NORMAL_MODEL
from survmark.selection.strategies import BuiltIn
from survmark.validation.compare import NEARLY, Comparison

_NAMED_MARKERS = 12
_ENOUGH_EVENTS = 100
_EVENTS_PER_VARIABLE = 10
_SIZES = {0.05: "a large", 0.02: "a moderate", 0.001: "a small", -np.inf: "no clear"}  # gains in C
_counted = partial(counted, zero="no")


def plain_answer(comparison: Comparison, cohort: Cohort, saved: str | None = None) -> str:
    """Whether the markers add anything and how much, which model to use, and how well it does."""
    c_index, name = comparison.summary["c_index"], comparison.recommended
    lines = [f"**Evidence.** {comparison.evidence}"] if comparison.evidence.markers else []
    if comparison.gain:
        lines.append(f"**Size.** {_size(comparison, cohort)}")
    place = "ranked held-out patients best of " + _counted(len(c_index), "strategy", "strategies")
    if name != c_index.index[0]:
        place = "is the best that could be saved, within any limit on markers"
    lines += [
        f"**Recommended model: {text(name)}.** It {place}. Fitted to all {len(cohort):,} "
        f"patients, it uses {_needs(comparison.model, cohort)}.",
        f"**Expected performance in new patients like these: C = {comparison.expected:.2f}.** "
        "A coin toss scores 0.5. The figure is corrected for picking the winner.",
    ]
    if comparison.expected.low <= 0.5:
        lines[-1] += " The interval includes 0.5, so do not rely on this model."
    if (smallest := comparison.smallest) != name:
        lines.append(
            f"**Smallest model that does about as well: {text(smallest)}.** Its C of "
            f"{c_index[smallest]:.3f} is within {NEARLY} of the recommended model's "
            f"{c_index[name]:.3f}, with {_needs(comparison.model_of(smallest), cohort)}."
            + " To save it instead, set `save` to `smallest`."
            * (saved != smallest)
        )
    if saved not in (None, name):
        lines.append(f"**As asked, {text(saved)} is saved,** and described below.")
    return "\n".join(f"- {line}" for line in lines)


def _size(comparison: Comparison, cohort: Cohort) -> str:
    (_, gain), *others = comparison.gains.iterrows()
    size = next(words for least, words in _SIZES.items() if gain["value"] >= least)
    sentences = [
        f"Against {'the clinical model' if cohort.clinical else 'a coin toss'}, the best strategy "
        f"with markers ({text(comparison.challenger)}) shows {size} gain in held-out patients: C "
        f"changes by {comparison.gain:+.3f}."
    ]
    if others:
        (_, brier), *benefit = others
        sentences.append(
            f"At {when(comparison.at, cohort.time_unit)} the Brier score "
            f"{'improves' if brier['value'] >= 0 else 'worsens'} by {abs(brier['value']):.4f}"
            + "".join(
                f", and the {str(measure).lower()} risk changes by {100 * own['value']:+.1f} "
                "true positives for each 100 patients"
                for measure, own in benefit
            )
            + "."
        )
    return " ".join(sentences)


def _needs(model: Model, cohort: Cohort) -> str:
    markers = [variable for variable in model.variables if variable not in cohort.clinical]
    clinical = len(model.variables) - len(markers)
    named = f" ({text(', '.join(markers))})" if 0 < len(markers) <= _NAMED_MARKERS else ""
    beside = f"{_counted(clinical, 'clinical variable')} and " if clinical else ""
    return f"{beside}{_counted(len(markers), 'marker')}{named}"


def group_rule(model: Model) -> str:
    """Where a model divides its risk groups."""
    if cut := model.risk_cut:
        by = when(cut.at, model.time_unit)
        return f"A risk above {cut.risk:.1%} by {by} is high, in every stratum."
    return f"A score above {model.cut:.4f} is high risk."


def descriptions(comparison: Comparison) -> dict[str, str]:
    """What each strategy does."""
    return {
        name: own.description if isinstance(own, BuiltIn) else "the authors' own"
        for name, own in comparison.strategies.items()
    }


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
    return f"There are {events:,} events. {' '.join(faults[::-1])}" if faults else None


def methods_paragraph(
    comparison: Comparison, cohort: Cohort, model: Model, *, censor_at: float | None
) -> str:
    """A statistical methods section for this very run, which saved ``model``."""
    described = "; ".join(f"{words} ({text(k)})" for k, words in descriptions(comparison).items())
    design = (
        f"leaving out each of {comparison.folds} studies in turn"
        if comparison.by_study
        else f"{_counted(comparison.repeats, 'repeat')} of {comparison.folds}-fold "
        "cross-validation, with folds balanced on events"
    )
    clinical = f" ({text(', '.join(cohort.clinical))})" if cohort.clinical else ""
    candidates = len(cohort.variables) - len(cohort.clinical)
    forms = ", ".join(f"{text(name)} ({form})" for name, form in cohort.transform.items())
    sentences = [
        f"We analysed {len(cohort):,} {'simulated ' * cohort.simulated}patients with "
        f"{cohort.event.sum():,} events, {_counted(len(cohort.clinical), 'clinical variable')}"
        f"{clinical} and {_counted(candidates, 'candidate marker')}.",
        censor_at and f"Follow-up was censored at {when(censor_at, cohort.time_unit)}.",
        "Models were Cox proportional-hazards models with Efron's rule for ties"
        + (f", stratified by {text(cohort.strata)}." if cohort.strata else "."),
        model.batch and f"Markers were put on a common scale within each {text(model.batch)}.",
        "Each measurement was capped near its 1st and 99th percentiles, standardised and averaged "
        "with its normal score. Clinical measurements, and markers in the smooth models, could "
        "bend by penalised piecewise-linear terms, and coefficients were shrunk.",
        forms and f"The form was fixed in advance for {forms}.",
        _on_missing_values(cohort, comparison),
        f"We compared {_counted(len(comparison.summary), 'strategy', 'strategies')} by {design}: "
        f"{described}.",
        comparison.repeated_rows
        and f"{_counted(comparison.repeated_rows, 'record')} seemed to repeat a patient, and no "
        "patient was on both sides of a split.",
        "Every step, including scaling, selection, tuning and shrinkage, was repeated in each "
        "training set.",
        "Discrimination was Harrell's C among held-out patients. We corrected the best strategy's "
        f"C for its selection, and took 95% intervals, from {comparison.bootstraps:,} bootstrap "
        "samples of the out-of-fold predictions (Tsamardinos et al. 2018).",
        not comparison.gains[1:].empty
        and f"Brier scores and net benefit were taken at {when(comparison.at, cohort.time_unit)}.",
        np.isfinite(comparison.evidence.p)
        and "The markers were tested together by their scores against the residuals of the "
        "clinical model, judged by outcomes simulated from it.",
        f"The final model ({text(model.name)}) was fitted to all patients. {group_rule(model)}",
        "Absolute risks are cumulative incidences, from a second Cox model of the competing event; "
        "C and hazard ratios are cause-specific."
        if model.competing
        else "Absolute risks ignore competing causes.",
        f"Analyses used survmark {version('survmark')} with seed {comparison.seed}.",
    ]
    return " ".join(sentence for sentence in sentences if sentence and isinstance(sentence, str))


def _on_missing_values(cohort: Cohort, comparison: Comparison) -> str:
    share = np.isnan(cohort.values).mean()
    if not share:
        return "No value was missing."
    few = len(cohort.variables) <= MOST_FOR_NORMAL_MODEL
    strategies = comparison.strategies.items()
    imputing = [name for name, own in strategies if isinstance(own, BuiltIn) and own.recipe.imputes]
    also = f", and {text(' and '.join(imputing))} chose markers by multiple imputation"
    return (
        f"Missing values ({share:.2%}) were filled by "
        + ("their conditional means under a normal model" if few else "medians")
        + also * bool(imputing)
        + "; a held-out patient's outcome was never used."
    )


def when(time: float, unit: str | None) -> str:
    """A time for a sentence. A whole number of years is clearer than 1095.75 days."""
    years = time * (days_in(unit) or np.nan) / DAYS["years"]
    if unit != "months" and abs(years - np.rint(years)) < 1e-9:
        return written_time(np.rint(years), "years")
    return text(written_time(time, unit))
