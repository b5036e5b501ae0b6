"""Draw a cohort from a specification, and hide some of a cohort's marker values."""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from survmark.cohort.block import positions
from survmark.cohort.cells import learn_column
from survmark.cohort.cohort import Cohort
from survmark.cohort.limits import check_size
from survmark.cohort.names import listing
from survmark.datasets.nottingham import nottingham_index
from survmark.datasets.spec import Spec
from survmark.datasets.store import read_bundled, read_expression

# GSE1992 did not measure BIRC5; another proliferation gene lends its correlations.
_STAND_INS = {"BIRC5": "UBE2C"}
_REPEAT_NOISE = 0.3  # two arrays of one tumour then correlate at 0.96
_DRAWN_AT_ONCE = 1024  # markers drawn at once, so that a wide cohort is in memory only once


def simulate(spec: Spec, *, seed: int) -> Cohort:
    """Return a cohort with Weibull survival times in years and known effects in ``truth``.

    Each patient is a random mixture of GSE1992's standardised patients. That reproduces its
    correlations with no matrix decomposition, so a seed gives the same draw on any processor.
    """
    rng = np.random.default_rng([seed, 1])
    n = spec.patients
    check_size(n, spec.markers if isinstance(spec.markers, int) else len(spec.markers))
    names = _numbered(spec.markers) if isinstance(spec.markers, int) else spec.markers
    position = positions(names)
    if unknown := [name for name in spec.effects if name not in position]:
        raise ValueError(f"effects names {listing(unknown)}, which are not among the markers.")
    batches, person = _enrol(spec)
    mixture = rng.standard_normal((124, n)) if spec.clinical or spec.correlation is None else None
    markers = _draw_markers(spec, len(names), mixture, rng)
    complete, columns = _draw_clinical(spec, batches, mixture, rng)

    eta = np.zeros(n)
    for name, effect in spec.effects.items():
        eta += effect * markers[position[name]]
    for column in spec.clinical:
        eta += column.effect * complete[column.name]
    columns["time"], columns["event"] = _draw_outcome(spec, eta, batches, rng)
    if spec.repeats:
        columns = {name: values[person] for name, values in columns.items()}
        columns["true_id"] = person + 1
    _measure(markers, spec, batches, person, rng)

    columns["id"] = np.arange(1, n + 1)
    if spec.batches:
        sizes = [rows.stop - rows.start for rows in batches.values()]
        columns[spec.batch_column] = np.repeat(np.array(list(batches), dtype=object), sizes)
    cohort = Cohort(
        pd.DataFrame(columns),
        time="time",
        event="event",
        markers=[column.name for column in spec.clinical if column.role == "both"],
        clinical=[column.name for column in spec.clinical if column.role != "other"],
        strata="study" if "study" in columns else None,
        batch="study" if "study" in columns else None,
        id="id",
    ).with_markers(names, markers)
    effects = {**spec.effects, **{column.name: column.effect for column in spec.clinical}}
    listed = [*cohort.variables, *(c.name for c in spec.clinical if c.role == "other" and c.effect)]
    cohort = cohort.labelled(
        name=spec.name,
        description=spec.description,
        simulated=True,
        time_unit="years",
        truth=pd.Series([float(effects.get(name, 0)) for name in listed], listed, name="truth"),
        flow=(("Simulated patients", n),),
    )
    return mask(cohort, spec.missing, seed=seed, depends_on=spec.missing_depends_on)


def mask(cohort: Cohort, fraction: float, *, seed: int, depends_on: str | None = None) -> Cohort:
    """Return the cohort with about this fraction of its marker values made missing.

    Values go missing completely at random. With ``depends_on``, the chance rises with the
    patient's rank in that column, from 0 to twice the fraction (less steeply for a fraction
    above a half). That column and the clinical variables are never masked.
    """
    if not 0 <= fraction < 1:
        raise ValueError(f"The fraction missing must be at least 0 and below 1, not {fraction}.")
    if fraction == 0:
        return cohort
    chance = np.full(len(cohort), float(fraction))
    if depends_on is not None:
        rank = pd.Series(learn_column(cohort.column(depends_on))[0]).rank()
        centred = ((rank - 0.5) / rank.count() - 0.5).fillna(0).to_numpy()
        chance += 2 * min(fraction, 1 - fraction) * centred
    hidden = np.random.default_rng([seed, 2]).random(cohort.values.shape) < chance
    hidden[: len(cohort.clinical)] = False
    if depends_on in cohort.markers:
        hidden[cohort.variables.index(depends_on)] = False
    return cohort.with_values(np.where(hidden, np.nan, cohort.values))


@lru_cache(maxsize=4)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"M{number}" for number in range(1, count + 1))


@cache
def _real_profiles() -> tuple[dict[str, int], np.ndarray, int]:
    """Return GSE1992's genes, then clinical columns, as centred unit vectors over its patients."""
    genes = read_expression("gse1992")
    clinical = read_bundled("gse1992")[["age", "size", "grade", "node_positive", "er"]]
    profiles = np.vstack([genes, clinical.fillna(clinical.mean()).T])
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    position = positions([*genes.index, *clinical.columns])
    position |= {absent: position[present] for absent, present in _STAND_INS.items()}
    return position, profiles, len(genes)


def _profile_rows(names: int | tuple[str, ...]) -> np.ndarray:
    position, _, genes = _real_profiles()
    if isinstance(names, int):
        # Evenly through the genes; with more markers than genes, neighbours share one.
        return np.arange(names) * genes // max(names, 1)
    if unknown := [name for name in names if name not in position]:
        raise ValueError(
            f"GSE1992 has no {listing(unknown)} to take correlations from. "
            "Use gene symbols, or give correlation as a number."
        )
    return np.array([position[name] for name in names], dtype=np.int64)


def _enrol(spec: Spec) -> tuple[dict[str, slice], np.ndarray]:
    """Return each batch's rows, and for each row the row at which that patient first appears."""
    sizes = dict(spec.batches) or {"all": spec.patients}
    scale = spec.patients / sum(sizes.values())
    ends = [0, *np.round(np.cumsum(list(sizes.values())) * scale).astype(int).tolist()]
    batches = {name: slice(ends[i], ends[i + 1]) for i, name in enumerate(sizes)}
    person = np.arange(spec.patients)
    unused = {name: range(rows.start, rows.stop) for name, rows in batches.items()}
    for first, second, count in spec.repeats:
        count = min(round(count * scale), len(unused[first]), len(unused[second]))
        person[list(unused[second][:count])] = unused[first][:count]
        unused[first], unused[second] = unused[first][count:], unused[second][count:]
    return batches, person


def _draw_markers(
    spec: Spec, count: int, mixture: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    if spec.correlation is None:
        own, factors = spec.noise, mixture
        loadings = _real_profiles()[1][_profile_rows(spec.markers)] * np.sqrt(1 - own)
    else:
        own, factors = 1 - spec.correlation, rng.standard_normal((1, spec.patients))
        loadings = np.full((count, 1), np.sqrt(spec.correlation))
    markers = loadings @ factors
    for start in range(0, count if own else 0, _DRAWN_AT_ONCE):
        part = markers[start : start + _DRAWN_AT_ONCE]
        part += np.sqrt(own) * rng.standard_normal(part.shape)
    return markers


def _draw_clinical(
    spec: Spec, batches: dict[str, slice], mixture: np.ndarray | None, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the clinical columns as they are, and as they were recorded, with gaps."""
    complete, recorded = {}, {}
    luck = {like: rng.random(spec.patients) for like in sorted({c.like for c in spec.clinical})}
    for column in spec.clinical:
        normal = _real_profiles()[1][_profile_rows((column.like,))[0]] @ mixture
        values, chance = column.scale(normal), np.empty(spec.patients)
        for name, rows in batches.items():
            if name in column.by_batch:
                values[rows] = column.by_batch[name](normal[rows])
            missing = column.missing
            chance[rows] = missing.get(name, 0.0) if isinstance(missing, Mapping) else missing
        complete[column.name] = values
        recorded[column.name] = np.where(luck[column.like] < chance, np.nan, values)
    if {"size", "grade", "nodes"} <= recorded.keys():
        recorded["npi"] = nottingham_index(recorded["size"], recorded["grade"], recorded["nodes"])
    if {"er", "pr"} <= recorded.keys():
        recorded["receptor_positive"] = np.sign(recorded["er"] + recorded["pr"])
    return complete, recorded


def _draw_outcome(
    spec: Spec, eta: np.ndarray, batches: dict[str, slice], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    censoring = rng.uniform(*spec.follow_up, spec.patients)
    hazard, shares = np.exp(eta - eta.mean()), spec.event_share
    if isinstance(shares, Mapping):
        groups = [(rows, shares[name]) for name, rows in batches.items() if rows.stop > rows.start]
    else:
        groups = [(slice(None), shares)]
    for rows, share in groups:
        hazard[rows] *= _baseline_rate(hazard[rows] * censoring[rows] ** spec.shape, share)
    survival = (rng.standard_exponential(spec.patients) / hazard) ** (1 / spec.shape)
    return np.minimum(survival, censoring), (survival <= censoring).astype(np.int64)


def _baseline_rate(exposure: np.ndarray, share: float) -> float:
    """Solve mean(exp(-rate * exposure)) = 1 - share. It is convex, so Newton rises to the root."""
    rate = 0.0
    for _ in range(500):
        free = np.exp(-rate * exposure)
        excess = free.sum() - (1 - share) * len(free)
        if excess < 1e-9 * len(free):
            break
        rate += excess / (free @ exposure)
    return rate


def _measure(
    markers: np.ndarray,
    spec: Spec,
    batches: dict[str, slice],
    person: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Turn standard normal values into measurements, in place."""
    again = np.flatnonzero(person != np.arange(len(person)))
    if len(again):
        error = _REPEAT_NOISE * rng.standard_normal((len(markers), len(again)))
        markers[:, again] = (markers[:, person[again]] + error) / np.hypot(1, _REPEAT_NOISE)
    if spec.batch_effect:
        for rows in batches.values():
            shift, spread = spec.batch_effect * rng.standard_normal((2, len(markers), 1))
            markers[:, rows] *= np.exp(spread / 5)
            markers[:, rows] += shift
    if spec.measured_as == "intensity":
        markers += rng.uniform(6, 11, (len(markers), 1))
    elif spec.measured_as == "positive":
        np.exp(markers + 3, out=markers)
