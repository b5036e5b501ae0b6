"""Write a model out whole, with enough digits that a reader can work out any patient's risk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survmark.cohort.units import written_time
from survmark.model.baselines import Baseline
from survmark.model.model import Model
from survmark.model.table import Patients

_SCORE_ERROR, _RISK_ERROR = 2e-4, 9e-4  # a risk moves by at most 0.37 of a change in the score
_SCORE = "The score is the sum, over the terms, of coefficient × (value − centre)."
_RISK = "The risk by time t is 1 − exp(−H(t) × exp(score))."
_INCIDENCE = (
    "Work out a second score from the competing coefficients and centres. Start with free = 1 and "
    "risk = 0, and go down the baseline table. At each row, a is the rise in H times exp(score), "
    "and b the rise in the competing H times exp(second score). Add free × (1 − exp(−a − b)) × "
    "a / (a + b) to the risk, then multiply free by exp(−a − b)."
)


@dataclass(frozen=True, repr=False, eq=False)
class Equation:
    """A model as text. The tables hold their numbers as they are to be printed.

    Attributes:
        steps: What to do to each recorded value, in order.
        terms: Each term's coefficient and centre; first those that move the score most.
        baselines: Each stratum's cumulative hazard H at a score of zero.
        rule: How to put them together.
    """

    steps: pd.DataFrame
    terms: pd.DataFrame
    baselines: pd.DataFrame
    rule: str

    def __repr__(self) -> str:
        tables = (self.steps, self.terms, self.baselines)
        return "\n\n".join([*(t.to_string(index=False) for t in tables if len(t)), self.rule])


def equation(model: Model, patients: Patients, times: Sequence[float]) -> Equation:
    """The shortest print of a model that gives these patients' risks to within 0.1 point.

    Args:
        model: Any model.
        patients: Those on whom the print is checked.
        times: When risks are wanted, in the model's unit.
    """
    times = sorted({float(time) for time in times})
    printed = _with_few_times(_with_few_digits(model, patients), model, patients, times)
    rule = [_SCORE]
    if level := next((t for t in model.terms if t.partition("[")[0] in model.levels), None):
        rule.append(f"A term such as {level} is 1 for a patient at that level, and otherwise 0.")
    if model.baselines:
        rule.append(_INCIDENCE if model.competing else _RISK)
    steps = pd.DataFrame([*_readings(printed), *_steps(printed)], columns=["Variable", "Step"])
    return Equation(steps, _terms(printed, patients), _baselines(printed, times), " ".join(rule))


def _with_few_digits(model: Model, patients: Patients) -> Model:
    score = model.predict(patients)
    for digits in (5, 7, 10):
        fields = ("steps", "coefficients", "centres", "competing")
        try:
            short = model.replace(**{f: _rounded(getattr(model, f), digits) for f in fields})
            if not (short.predict(patients) - score).abs().max() > _SCORE_ERROR:
                return short
        except ValueError:  # rounding has merged two knots
            continue
    return model


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{digits}g}")
    if isinstance(value, tuple):
        return tuple([_rounded(item, digits) for item in value])
    if isinstance(value, dict):
        return {name: _rounded(item, digits) for name, item in value.items()}
    if hasattr(value, "model_copy") and not isinstance(value, Baseline):
        exact = {"mean", "covariance", "base"}  # not printed, or printed by name
        own = {name: _rounded(item, digits) for name, item in value if name not in exact}
        return value.model_copy(update=own)
    return value


def _with_few_times(short: Model, model: Model, patients: Patients, times: list[float]) -> Model:
    """A cumulative incidence needs both baselines all along, but a coarse table will do."""
    if not (other := short.competing):
        return short.replace(baselines=_tabulated(short.baselines, times))
    risks = [model.absolute_risk(patients, time) for time in times]
    events = [t for own in model.baselines.values() for t in own.times if t < times[-1]] or times
    for intervals in (5 * 1.5 ** np.arange(20)).astype(int):
        # Closer together early on, which is when the patients at highest risk have their events.
        shares = np.linspace(0, 1, intervals + 1)[1:-1] ** 2
        between = np.quantile(events, shares).tolist()
        grid = sorted({*times, *_rounded(tuple(between), 4)})
        coarse = short.replace(
            baselines=_tabulated(short.baselines, grid),
            competing=other.model_copy(update={"baselines": _tabulated(other.baselines, grid)}),
        )
        errors = (coarse.absolute_risk(patients, t) - r for t, r in zip(times, risks, strict=True))
        if not any(error.abs().max() > _RISK_ERROR for error in errors):
            break
    return coarse


def _tabulated(baselines: dict[str, Baseline], times: list[float]) -> dict[str, Baseline]:
    tables = {}
    for label, own in baselines.items():
        known = tuple(time for time in times if np.isfinite(own.at(time)))
        hazard = tuple(_rounded(own.at(time), 5) for time in known)
        tables[label] = Baseline(times=known, cumulative_hazard=hazard, follow_up=own.follow_up)
    return tables


def _readings(model: Model) -> Iterator[tuple[str, str]]:
    for name, levels in model.reading.levels.items():
        for level, values in levels.items():
            if values != (level,):
                yield name, f"Count {', '.join(values)} as the level {level}"
    for name, zero in model.reading.zeros.items():
        yield name, f"Take the natural log, reading 0 as {_number(zero)}"


def _steps(model: Model) -> Iterator[tuple[str, str]]:
    for step in model.steps:
        if step.kind == "conditional_fill":
            yield "Any", "A gap is filled from the other values, for which model.json is needed"
        else:
            yield from ((name, _in_words(step, k)) for k, name in enumerate(step.columns))


def _in_words(step: Any, k: int) -> str:
    """What a step does to its column number ``k``."""

    def rescaled(centres: Sequence[float], scales: Sequence[float]) -> str:
        return f"subtract {_number(centres[k])} and divide by {_number(scales[k])}"

    match step.kind:
        case "log":
            log = (
                "the natural log" if step.base == np.e else f"the log to base {_number(step.base)}"
            )
            return f"Add {_number(step.offset)} and take {log}" if step.offset else f"Take {log}"
        case "cap":
            limits = {"at least": step.low, "at most": step.high}.items()
            return "Hold to " + " and ".join(
                f"{w} {_number(v)}" for w, v in limits if v is not None
            )
        case "rescale":
            return rescaled(step.centres, step.scales).capitalize()
        case "batch_rescale":
            return "; ".join(
                f"{f'In {step.batch} {label}' if step.batch else 'Always'}, "
                + rescaled(centres, step.scales[label])
                for label, centres in step.centres.items()
            )
        case "fill":
            return f"Fill a gap with {_number(step.values[k])}"
        case "spline":
            count = len(step.knots) - 2
            return (
                f"Add {', '.join(step.makes[k * count : (k + 1) * count])}: the restricted cubic "
                f"spline terms with knots at {', '.join(map(_number, step.knots))}, each divided "
                "by the square of the knots' range, as in R's rms"
            )
    points = zip(step.knots[k], step.values[k], strict=True)
    line = ", ".join(f"({_number(x)}, {_number(y)})" for x, y in points)
    verb = f"Add {step.columns[k]} (bend):" if step.kind == "bend" else "Replace by"
    return f"{verb} its height on the straight lines through {line}, flat beyond the ends"


def _terms(model: Model, patients: Patients) -> pd.DataFrame:
    def columns(part: Any, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(np.transpose([part.coefficients, part.centres]), [*part.terms], names)

    spread = model.contributions(patients).to_numpy().std(axis=0)
    table = columns(model, ["Coefficient", "Centre"]).iloc[np.argsort(-spread, kind="stable")]
    if model.competing:
        second = columns(model.competing, ["Competing coefficient", "Competing centre"])
        table = pd.concat([table, second], axis=1).fillna(0.0)
    return table.map(_number).rename_axis("Term").reset_index()


def _baselines(model: Model, wanted: list[float]) -> pd.DataFrame:
    rows: list[dict[str, str]] = []
    for label, own in model.baselines.items():
        for time in own.times:
            row = {model.strata: label} if model.strata else {}
            row |= {"By": written_time(time, model.time_unit), "H": _number(own.at(time))}
            if model.competing:
                row["Competing H"] = _number(model.competing.baselines[label].at(time))
            if time in wanted or not rows or rows[-1] | {"By": row["By"]} != row:  # H has risen
                rows.append(row)
    return pd.DataFrame(rows)


def _number(value: float | str) -> str:
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")
