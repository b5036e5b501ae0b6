"""Risk calls from another assay, such as qPCR, and how uncertain rescaling to it makes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survmark.assays.batch import SMALLEST_BATCH
from survmark.cohort.cells import key
from survmark.cohort.names import listing, respell
from survmark.io.files import naming
from survmark.io.table import read_table
from survmark.model.model import Model
from survmark.model.steps import Log
from survmark.plots.theme import GREY, PALETTE, figure_text, new_figure
from survmark.resampling.loops import require_positive
from survmark.resampling.progress import track
from survmark.resampling.seeds import generator

_MOST_SAMPLES, _MOST_TERMS = 40, 20


@dataclass(frozen=True)
class RiskCalls:
    """Samples scored by a model that was rescaled to them.

    Attributes:
        calls: A row per sample: ``risk_score``, its 95% limits ``low`` and ``high`` over
            bootstrap rescalings, ``risk_group``, the share of rescalings that gave the
            ``same_group``, and a ``note`` where there is no call.
        contributions: Each term's share of each score.
        rescaled: Each gene's expression on the training cohort's scale.
        scales: A row per gene: its mean and SD in the samples and in the training cohort.
        model: The rescaled model. It scores later samples, on the same assay, one at a time.
    """

    calls: pd.DataFrame
    contributions: pd.DataFrame
    rescaled: pd.DataFrame
    scales: pd.DataFrame
    model: Model

    def plot(self) -> Figure:
        """Draw the first 40 scores, with their limits, against the cut between the risk groups."""
        shown = self.calls.dropna(subset="risk_score").head(_MOST_SAMPLES).sort_values("risk_score")
        figure, axis = new_figure(height=1.4 + 0.24 * len(shown))
        place = np.arange(len(shown))
        for group, colour, marker in (("low", PALETTE[0], "o"), ("high", PALETTE[1], "s")):
            ours = (shown["risk_group"] == group).to_numpy()
            axis.hlines(place[ours], shown["low"][ours], shown["high"][ours], color=colour)
            axis.plot(
                shown["risk_score"][ours],
                place[ours],
                marker,
                color=colour,
                label=f"Called {group}",
            )
        axis.axvline(
            self.model.cut, color=GREY, linestyle="--", linewidth=1, label="Training median"
        )
        axis.set_yticks(place, map(figure_text, shown.index))
        axis.set(xlabel="Prognostic index (log hazard ratio)", ylabel="Sample")
        figure.legend(loc="outside upper center", ncols=3)
        figure.set_label("Prognostic indices with intervals, either side of the training median.")
        return figure

    def plot_contributions(self) -> Figure:
        """Draw the share of the first 40 samples' scores of the 20 terms that matter most."""
        terms = self.contributions.abs().mean().nlargest(_MOST_TERMS).index
        shown = self.contributions.head(_MOST_SAMPLES)[terms]
        figure, axis = new_figure(height=1.5 + 0.26 * len(shown))
        reach = shown.abs().to_numpy().max()
        image = axis.imshow(shown, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        axis.set_xticks(range(len(terms)), map(figure_text, terms), rotation=40, ha="right")
        axis.set_yticks(range(len(shown)), map(figure_text, shown.index))
        axis.set_ylabel("Sample")
        figure.colorbar(image, label="Contribution (log hazard ratio)")
        figure.set_label("Heatmap of contributions to the prognostic index, by sample and gene.")
        return figure


def risk_calls(
    model: Model, samples: pd.DataFrame, *, bootstraps: int = 500, seed: int = 0
) -> RiskCalls:
    """Rescale a model to samples from another assay, and call each one's risk.

    Each gene's mean and SD among the samples is mapped onto the training cohort's. That assumes
    that the samples are a random draw from patients like those. The limits cover the sampling
    error of this step alone, not that of the model's coefficients. A sample that lacks a value
    gets no call: a failed well says nothing of the patient, and is never filled in.
    ``samples`` has a row each, with log expression of the genes and any clinical variables.
    """
    require_positive(bootstraps=bootstraps)
    model, genes = _for_logged_values(model), list(model.reference.columns)
    samples = _inputs(model, samples)
    gaps = samples.isna()
    complete = samples[~gaps.any(axis=1)]
    if len(complete) < SMALLEST_BATCH:
        raise ValueError(
            f"Only {len(complete)} sample(s) have a value for every variable of the model. "
            f"Rescaling needs at least {SMALLEST_BATCH}, and dozens to be reliable."
        )
    calibrated = model.calibrated_to(complete)
    draws = (
        _plausible(complete, genes, generator(seed, "rescaling", k)) for k in range(bootstraps)
    )
    scores = _rescaled_scores(model, complete, track(draws, bootstraps, "Rescalings"))
    score = calibrated.predict(complete)
    low, high = np.quantile(scores, [0.025, 0.975], axis=0)
    calls = score.to_frame().assign(
        low=low,
        high=high,
        risk_group=calibrated.risk_group(complete).astype(str),
        same_group=((scores > model.cut) == (score > model.cut).to_numpy()).mean(axis=0),
    )
    calls = calls.reindex(samples.index).fillna({"risk_group": "no call"})
    calls["note"] = [
        f"No value for {', '.join(gaps.columns[row])}" if row.any() else "" for row in gaps.values
    ]
    scales = pd.DataFrame(
        {
            "sample_mean": complete[genes].mean(),
            "sample_sd": complete[genes].std(),
            "training_mean": model.reference.means,
            "training_sd": model.reference.sds,
        }
    ).rename_axis("gene")
    standard = ((complete[genes] - scales["sample_mean"]) / scales["sample_sd"]).fillna(0.0)
    rescaled = standard * scales["training_sd"] + scales["training_mean"]
    return RiskCalls(calls, calibrated.contributions(complete), rescaled, scales, calibrated)


def rescaling_error(
    model: Model,
    patients: pd.DataFrame,
    *,
    sizes: Sequence[int] = (5, 10, 20, 40, 80),
    draws: int = 200,
    seed: int = 0,
) -> pd.DataFrame:
    """Measure how many patients change risk group when rescaled from only a few of them.

    The assay is taken to be perfect, so this is the error of the rescaling alone. The yardstick
    is the model rescaled on all of ``patients``.
    Each of ``draws`` takes so many of them, with replacement.

    Returns:
        A row per size: the mean share ``changed``, its standard error ``se``, and the share
        that one rescaling in 20 exceeds (``worst``).
    """
    require_positive(draws=draws)
    model = _for_logged_values(model)
    patients = _inputs(model, patients).dropna()
    right = model.calibrated_to(patients).predict(patients).to_numpy() > model.cut
    rows = {}
    for size in sizes:
        drawn = generator(seed, "size", size).integers(len(patients), size=(draws, size))
        few = track(map(patients.take, drawn), draws, f"{size} samples")
        changed = pd.Series(
            ((_rescaled_scores(model, patients, few) > model.cut) != right).mean(axis=1)
        )
        rows[size] = dict(changed=changed.mean(), se=changed.sem(), worst=changed.quantile(0.95))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("samples")


def typical_patients(
    model: Model, count: int, samples: pd.DataFrame | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Simulate independent normal genes with the means and SDs of a model's training cohort.

    Any other variables of the model are drawn from the rows of ``samples``.
    """
    rng, reference = generator(seed, "typical"), model.reference
    values = rng.normal(reference.means, reference.sds, (count, len(reference.columns)))
    genes = pd.DataFrame(values, columns=list(reference.columns))
    if samples is None:
        return genes
    others = _inputs(model, samples).drop(columns=genes.columns).dropna()
    return genes.join(others.take(rng.integers(len(others), size=count)).reset_index(drop=True))


def named_for(model: Model, expression: pd.DataFrame, rename: dict[str, str]) -> pd.DataFrame:
    """The samples with their genes renamed, and spelt as the model spells them."""
    return respell(expression, [*rename, *model.markers]).rename(columns=rename)


def add_clinical(expression: pd.DataFrame, path: str | Path | None) -> pd.DataFrame:
    """Join a file of clinical variables, whose first column names the samples, if there is one."""
    if path is None:
        return expression
    names = read_table(path).columns[0]
    table = read_table(path, text=[names]).dropna(subset=names)
    keys = table[names].map(key)
    with naming(path):
        if keys.duplicated().any():
            raise ValueError(
                f"Samples {listing(table[names][keys.duplicated()])} are listed twice."
            )
        if not keys.isin(expression.index.map(key)).any():
            raise ValueError(f"Its first column must name samples: {listing(expression.index)}.")
    clinical = table.set_axis(keys).reindex(expression.index.map(key)).set_axis(expression.index)
    return expression.join(clinical.drop(columns=[names, *expression.columns], errors="ignore"))


def _plausible(samples: pd.DataFrame, genes: list[str], rng: np.random.Generator) -> pd.DataFrame:
    """The samples, moved to one set of population means and SDs that could have given them.

    A normal plate with the samples' correlations errs in its means and SDs as theirs may have, so
    that error is undone. Resampling rows would not do: a few rows often repeat, with SDs near zero.
    """
    values, count = samples[genes].to_numpy(float, copy=True), len(samples)
    varies = np.ptp(values, axis=0) > 0
    centred = (values - values.mean(axis=0))[:, varies]
    plate = rng.normal(size=(count, count)) @ centred / np.sqrt(count - 1)
    stretch = centred.std(axis=0) / plate.std(axis=0)
    values[:, varies] += stretch * (centred - plate.mean(axis=0)) - centred
    return samples.assign(**dict(zip(genes, values.T, strict=True)))


def _rescaled_scores(
    model: Model, scored: pd.DataFrame, plates: Iterable[pd.DataFrame]
) -> np.ndarray:
    """The scores of these patients, in a row for the rescaling from each plate."""
    return np.array([model.calibrated_to(plate).predict(scored) for plate in plates])


def _inputs(model: Model, samples: pd.DataFrame) -> pd.DataFrame:
    samples = respell(samples, model.variables)
    if absent := [name for name in model.variables if name not in samples]:
        raise ValueError(
            f"The model needs {listing(absent)}, which the samples lack; they have "
            f"{listing(samples.columns, 12)}. Rename genes that go by another name, add the "
            "clinical variables, or fit a model on the genes that were measured."
        )
    return samples[list(model.variables)]


def _for_logged_values(model: Model) -> Model:
    """The model without any logs of its genes, or codes for their gaps."""
    others = set(model.variables) - set(model.reference.columns)
    steps = (s.pruned(others, model.levels) if isinstance(s, Log) else s for s in model.steps)
    reading = model.reading.of(others | {model.strata, model.batch})
    return model.replace(steps=tuple(step for step in steps if step), reading=reading)
