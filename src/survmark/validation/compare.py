"""Find which strategy predicts best in a cohort, and how well it will really do."""

from collections import Counter
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.cohort.names import nearest_hint
from survmark.imputation.gaps import require_observed
from survmark.metrics.accuracy import brier_difference
from survmark.metrics.estimate import Estimate
from survmark.metrics.horizon import can_judge
from survmark.metrics.incidence import observed_risk
from survmark.metrics.net_benefit import net_benefit_gain
from survmark.model.model import Model
from survmark.model.strategy import Fitter, Strategy
from survmark.resampling.loops import require_positive
from survmark.resampling.seeds import derive
from survmark.selection.groundwork import MOST_FOR_NORMAL_MODEL
from survmark.selection.strategies import STRATEGIES, Adjust, as_strategy
from survmark.validation.added import AddedValue, added_value
from survmark.validation.cross_validation import CrossValidation, cross_validate
from survmark.validation.entrants import Entrant, Entrants, Yardstick, entrants
from survmark.validation.winner import Bootstrap, bootstrap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NEARLY = 0.01  # a C this close to the best is about as good
_PANELS = (1, 3, 10, 30)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of :func:`compare`.

    Attributes:
        summary: A row for each strategy, best first: the held-out ``c_index`` with its 95% limits
            ``low`` and ``high``, and the mean number of ``markers`` in its models.
        differences: Paired differences in C with 95% limits, indexed by what each strategy is set
            against (``"clinical"`` or ``"recommended"``) and by strategy.
        recommended: The name of the strategy with the highest C.
        model: That strategy, fitted to all the patients.
        smallest: The strategy with the fewest markers whose C is within 0.01 of that.
        expected: The C to expect of ``model`` in new patients, corrected for picking the winner.
        challenger: The best strategy with markers, or None if there is none.
        gain: What it adds to the C of the clinical variables (0.5 if there are none), corrected
            for picking it.
        skipped: Why each strategy that did not suit the cohort, or failed, was left out.
        strategies: Those that were ranked, by name.
        held_out: Every prediction. ``yardstick`` is the clinical model's place in it.
    """

    summary: pd.DataFrame
    differences: pd.DataFrame
    recommended: str
    model: Model
    smallest: str
    expected: Estimate
    challenger: str | None
    gain: Estimate | None
    skipped: dict[str, str]
    strategies: dict[str, Entrant]
    held_out: CrossValidation
    yardstick: int
    by_study: bool
    bootstraps: int
    seed: int
    _fitter: Fitter

    @cached_property
    def evidence(self) -> AddedValue:
        """Whether the markers add to the clinical variables, by ``added_value``."""
        return added_value(self._fitter.cohort, seed=self.seed)

    @property
    def markers_add_value(self) -> bool:
        """Whether there is ``evidence``. False does not mean that the markers have no effect."""
        return self.evidence.evidence

    @property
    def at(self) -> float:
        """The time of the absolute risks."""
        return self.held_out.at

    @property
    def repeats(self) -> int:
        """The partitions into folds."""
        return len(self.held_out.fold)

    @property
    def folds(self) -> int:
        """The folds in each."""
        return int(self.held_out.fold.max()) + 1

    @property
    def repeated_rows(self) -> int:
        """Rows that seem to repeat a patient. They never straddle a split."""
        return len(self.held_out.patient) - len(np.unique(self.held_out.patient))

    @cached_property
    def stability(self) -> pd.DataFrame:
        """The share of each strategy's models (columns) that hold each marker (rows)."""
        panels = dict(zip(self.held_out.names, self.held_out.panels, strict=True))
        counts = {name: Counter(chain.from_iterable(panels[name])) for name in self.summary.index}
        table = pd.DataFrame(counts, dtype=float).fillna(0.0) / (self.repeats * self.folds)
        table = table.sort_index().rename_axis("marker")
        return table.iloc[np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")]

    @cached_property
    def gains(self) -> pd.DataFrame:
        """The ``value`` and 95% limits of what ``challenger`` adds to the clinical model.

        Above zero is better. The fall in the Brier score, and the net benefit of treating patients
        at above-average risk, are means over the repeats, and are not corrected for the pick.
        """
        found = {"C": astuple(self.gain)} if self.gain else {}
        risks, each = self.held_out.risk, []
        if self.challenger:
            risks = risks[[self.held_out.names.index(self.challenger), self.yardstick]]
        known = ~np.isnan(risks).any(axis=(0, 1))
        outcome = self.held_out.outcome.take(known)
        if self.challenger and known.any() and can_judge(outcome, self.at):
            cut = np.clip(round(observed_risk(outcome, self.at).value, 2), 0.01, 0.99)
            for new, old in risks[:, :, known].swapaxes(0, 1):
                benefit = net_benefit_gain(outcome, new, old, self.at, thresholds=cut).iloc[0]
                each.append([astuple(brier_difference(outcome, old, new, self.at)), benefit])
            found["Brier score"], found[f"Net benefit at {cut:.0%}"] = np.mean(each, axis=0)
        table = pd.DataFrame.from_dict(found, "index", float, ["value", "se", "low", "high"])
        return table.drop(columns="se").dropna().rename_axis("measure")

    @property
    def predictions(self) -> pd.DataFrame:
        """:meth:`predictions_of` the recommended strategy."""
        return self.predictions_of(self.recommended)

    def predictions_of(self, name: str) -> pd.DataFrame:
        """The first repeat's held-out ``risk_score``, ``risk`` by ``at`` and ``risk_group``.

        Beside them is the ``clinical_risk``.
        """
        held_out, k = self.held_out, self.held_out.names.index(self.name_of(name))
        groups = pd.Categorical.from_codes(held_out.high[k, 0].astype(int), ["low", "high"])
        own = {"risk_score": held_out.score[k, 0], "risk": held_out.risk[k, 0]}
        return pd.DataFrame(own).assign(
            risk_group=groups, clinical_risk=held_out.risk[self.yardstick, 0]
        )

    def name_of(self, name: str) -> str:
        """The strategy that a name stands for, ``"recommended"`` and ``"smallest"`` included."""
        names = {"recommended": self.recommended, "smallest": self.smallest}
        names |= {own: own for own in (*self.strategies, self.recommended)}
        if name in self.skipped:
            raise ValueError(f"The strategy {name!r} was left out: {self.skipped[name]}.")
        if name not in names:
            hint = nearest_hint(name, names)
            raise ValueError(f"{name!r} was not compared.{hint} Choose from {', '.join(names)}.")
        return names[name]

    def model_of(self, name: str) -> Model:
        """Any of the strategies, or the ``"smallest"``, fitted to all the patients."""
        if (name := self.name_of(name)) == self.recommended:
            return self.model
        if not isinstance(self.strategies[name], Strategy):
            raise ValueError(f"{name!r} is an outside estimator, which has no model to save.")
        return self.strategies[name].fit_on(self._fitter, derive(self.seed, "final fit"))

    def table(self) -> pd.DataFrame:
        """The ``summary``, for reading."""
        names = {"c_index": "C", "markers": "Markers"}
        return self.summary.round({"markers": 1}).rename(columns=names)

    def plot(self, kind: Literal["c", "size", "stability"] = "c") -> "Figure | None":
        """Draw each strategy's C with its paired differences, or against its number of markers.

        ``"stability"`` is how often each marker was chosen, and None if no strategy chooses.
        """
        from survmark.plots import comparison as plots

        return {
            "c": lambda: plots.strategy_intervals(self.summary, self.differences),
            "size": lambda: plots.size_against_performance(self.summary),
            "stability": lambda: plots.stability_map(self.stability),
        }[kind]()

    def __repr__(self) -> str:
        table = self.summary.to_string(float_format="{:.3f}".format)
        best = f"Recommended: {self.recommended}, with an expected C of {self.expected}"
        return f"{best}\n{table}\n{self.evidence}"


def compare(
    cohort: Cohort,
    *,
    strategies: Entrants | None = None,
    max_markers: int | None = None,
    repeats: int = 5,
    folds: int = 5,
    by_study: bool = False,
    at: float | None = None,
    adjust: Adjust = "standardise",
    bootstraps: int = 500,
    seed: int = 0,
    n_jobs: int = 1,
) -> Comparison:
    """Cross-validate strategies on the same folds, recommend one, and fit it to everyone.

    Filling gaps, scaling, screening, tuning and shrinking all happen inside each training set.
    Harrell's C counts pairs within a fold and stratum. Intervals come from bootstrapping the
    out-of-fold predictions; they are approximate, since no model is refitted. A strategy that
    fails is left out, with the reason.

    Args:
        cohort: Raw patients, with or without gaps.
        strategies: As in ``cross_validate``. By default, every built-in one that suits the cohort,
            and ``smooth`` cut down to 1, 3, 10 and 30 markers (``smooth-3`` and so on). An outside
            estimator is ranked, but never recommended or saved.
        max_markers: Cut the named strategies down to so many markers, and recommend no larger one.
        repeats: Random partitions into folds.
        folds: Folds in each.
        by_study: Leave out one stratum at a time, in place of random folds.
        at: The time for absolute risks; by default a round one that every stratum reaches.
        adjust: How the named strategies put the markers of different batches on one scale.
        bootstraps: Bootstrap samples.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.

    >>> from survmark import compare, load_cohort
    >>> result = compare(load_cohort("gbsg"), strategies=["clinical", "smooth"], repeats=1)
    >>> result.recommended, result.markers_add_value
    ('smooth', True)
    """
    require_positive(bootstraps=bootstraps)
    require_observed(cohort)
    chosen, skipped = _suitable(cohort, strategies, adjust, max_markers)
    # The clinical model is the yardstick and the last resort, even when it is not in the race.
    run = {"clinical": as_strategy("clinical", adjust), **chosen}
    gaps, yardstick = np.isnan(cohort.values[: len(cohort.clinical)]).any(), "clinical"
    if gaps and len(cohort.clinical) < len(cohort.variables) <= MOST_FOR_NORMAL_MODEL:
        run[yardstick := Yardstick(adjust).name] = Yardstick(adjust)
    splits: dict[str, Any] = {"repeats": repeats, "folds": folds, "by_study": by_study}
    held_out = cross_validate(cohort, run, **splits, at=at, strict=False, seed=seed, n_jobs=n_jobs)
    names, failed = list(held_out.names), held_out.failed
    if yardstick in failed or chosen.keys() <= failed.keys():
        raise ValueError(failed.get(yardstick) or failed[next(iter(chosen))])

    c_index, clinical = held_out.c_index.to_numpy(), names.index(yardstick)
    sizes = [list(map(len, panels)) for panels in held_out.panels]
    ranked = [k for k, name in enumerate(names) if name in chosen]
    ranked.sort(key=lambda k: (-c_index[k], sum(sizes[k])))
    contenders = [
        k
        for k in ranked
        if isinstance(run[names[k]], Strategy) and max(sizes[k]) <= (max_markers or np.inf)
    ]
    fitter, final = Fitter(cohort), derive(seed, "final fit")
    while True:
        best = contenders[0] if contenders else names.index("clinical")
        try:
            model = run[names[best]].fit_on(fitter, final)
            break
        except Exception as error:
            if not contenders:
                raise
            failed[names[best]] = str(error)
            ranked.remove(contenders.pop(0))

    resampled, contenders = bootstrap(held_out, bootstraps, seed, n_jobs), contenders or [best]
    rivals = [k for k in contenders if names[k] != "clinical" and any(sizes[k])]
    close = [k for k in contenders if c_index[k] >= c_index[best] - NEARLY]
    summary = _intervals(resampled, c_index, ranked, names, None)
    summary = summary.rename(columns={"difference": "c_index"})
    differences = {
        against: _intervals(resampled, c_index, [k for k in ranked if names[k] != own], names, base)
        for against, own, base in (
            ("clinical", "clinical", clinical),
            ("recommended", names[best], best),
        )
    }
    return Comparison(
        summary=summary.assign(markers=[np.mean(sizes[k]) for k in ranked]),
        differences=pd.concat(differences, names=["against"]),
        recommended=names[best],
        model=model,
        smallest=names[min(close, key=lambda k: sum(sizes[k]))],
        expected=resampled.of_winner(contenders),
        challenger=names[rivals[0]] if rivals else None,
        gain=resampled.of_winner(rivals, less=clinical) if rivals else None,
        skipped=skipped | {name: f"it failed. {why}".rstrip(".") for name, why in failed.items()},
        strategies={names[k]: run[names[k]] for k in ranked},
        held_out=held_out,
        yardstick=clinical,
        by_study=by_study,
        bootstraps=len(resampled.drawn),
        seed=seed,
        _fitter=fitter,
    )


def _suitable(
    cohort: Cohort, wanted: Entrants | None, adjust: Adjust, max_markers: int | None
) -> tuple[dict[str, Entrant], dict[str, str]]:
    if wanted is None:
        markers = len(cohort.variables) - len(cohort.clinical)
        wanted = [name for name in STRATEGIES if cohort.clinical or name != "clinical"]
        wanted += [
            f"smooth-{size}" for size in _PANELS if size < min(markers, max_markers or np.inf)
        ]
        wanted = wanted if markers else ["clinical"]
    strategies = entrants(wanted, adjust, max_markers)
    skipped = {s.name: reason for s in strategies if (reason := s.unsuitable(cohort))}
    if len(skipped) == len(strategies):
        reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise ValueError(f"No strategy suits this cohort ({reasons or 'none was named'}).")
    return {one.name: one for one in strategies if one.name not in skipped}, skipped


def _intervals(
    resampled: Bootstrap, c_index: np.ndarray, rows: list[int], names: list[str], base: int | None
) -> pd.DataFrame:
    found = [resampled.of_winner([k], less=base) for k in rows]
    return pd.DataFrame(
        {
            "difference": c_index[rows] - (0 if base is None else c_index[base]),
            "low": [estimate.low for estimate in found],
            "high": [estimate.high for estimate in found],
        },
        pd.Index([names[k] for k in rows], name="strategy"),
        dtype=float,
    )
