"""Find which strategy predicts best in a cohort, and how well it will really do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.imputation.gaps import require_observed
from survmark.metrics.estimate import Estimate
from survmark.model.model import Model
from survmark.model.strategy import Strategy
from survmark.resampling.loops import require_positive
from survmark.resampling.seeds import derive
from survmark.selection.strategies import RECIPES, Adjust, as_strategy, fitted_model
from survmark.validation.out_of_fold import OutOfFold, partition, predict_out_of_fold
from survmark.validation.winner import Bootstrap, FoldScores, bootstrap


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
        expected: The C to expect of it in new patients, corrected for picking the winner.
        gain: What the best strategy with markers adds to the C of the clinical variables (0.5 if
            there are none), corrected likewise. None if no strategy used markers.
        stability: The share of each strategy's models (columns) that hold each marker (rows).
        predictions: The first repeat's out-of-fold ``risk_score``, absolute ``risk`` by ``at`` and
            ``risk_group`` under the recommended strategy, and the clinical model's risk.
        skipped: Why each strategy that does not suit the cohort was left out.
        repeated_rows: Rows that seem to repeat a patient. They never straddle a split.
    """

    summary: pd.DataFrame
    differences: pd.DataFrame
    recommended: str
    model: Model
    expected: Estimate
    gain: Estimate | None
    stability: pd.DataFrame
    predictions: pd.DataFrame
    skipped: dict[str, str]
    repeated_rows: int
    at: float
    repeats: int
    folds: int
    by_study: bool
    bootstraps: int

    @property
    def markers_add_value(self) -> bool:
        """Whether the 95% interval of ``gain`` lies above zero."""
        return self.gain is not None and self.gain.low > 0

    def __repr__(self) -> str:
        table = self.summary.to_string(float_format="{:.3f}".format)
        return f"Recommended: {self.recommended}, with an expected C of {self.expected}\n{table}"


def compare(
    cohort: Cohort,
    *,
    strategies: Sequence[str | Strategy] | None = None,
    repeats: int = 5,
    folds: int = 5,
    by_study: bool = False,
    at: float | None = None,
    adjust: Adjust = "auto",
    bootstraps: int = 500,
    seed: int = 0,
    n_jobs: int = 1,
) -> Comparison:
    """Cross-validate strategies on the same folds, recommend one, and fit it to everyone.

    Filling gaps, scaling, screening and tuning all happen inside each training set. Harrell's C
    counts pairs within a fold and stratum. Intervals come from bootstrapping the out-of-fold
    predictions; they are approximate, since no model is refitted.

    Args:
        cohort: Raw patients, with or without gaps.
        strategies: Names of built-in strategies (see ``named_strategy``), or your own
            :class:`Strategy` objects. By default, every built-in one that suits the cohort.
        repeats: Random partitions into folds.
        folds: Folds in each.
        by_study: Leave out one stratum at a time, in place of random folds.
        at: The time for absolute risks; by default a round one that every stratum reaches.
        adjust: How the named strategies put the markers of different strata on one scale.
        bootstraps: Bootstrap samples.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.
    """
    require_positive(repeats=repeats, folds=folds, bootstraps=bootstraps)
    if at is not None and not 0 < at < np.inf:
        raise ValueError(f"The time for absolute risks must be above zero, not {at}.")
    require_observed(cohort)
    chosen, skipped = _suitable(cohort, strategies, adjust)
    names, entered = [strategy.name for strategy in chosen], list(range(len(chosen)))
    # The clinical model is the yardstick even when it is not in the race.
    run = chosen if "clinical" in names else [*chosen, as_strategy("clinical")]
    clinical = [strategy.name for strategy in run].index("clinical")
    partitions = partition(cohort, repeats, folds, by_study, seed)
    at = at or cohort.outcome.usual_horizon()
    held_out = predict_out_of_fold(cohort, run, partitions, at, seed, n_jobs)
    scores = FoldScores.of(cohort, held_out.score, partitions)
    c_index = scores.c_index(np.arange(len(cohort)))
    resampled = bootstrap(scores, bootstraps, seed, n_jobs)

    sizes = [np.mean([len(panel) for panel in panels]) for panels in held_out.panels]
    ranked = sorted(entered, key=lambda k: (-c_index[k], sizes[k]))
    best, rivals = ranked[0], [k for k in entered if k != clinical]
    summary = _intervals(resampled, c_index, ranked, names, None)
    summary = summary.rename(columns={"difference": "c_index"})
    differences = {
        against: _intervals(resampled, c_index, [k for k in ranked if k != base], names, base)
        for against, base in (("clinical", clinical), ("recommended", best))
    }
    return Comparison(
        summary=summary.assign(markers=[sizes[k] for k in ranked]),
        differences=pd.concat(differences, names=["against"]),
        recommended=names[best],
        model=fitted_model(chosen[best], cohort, derive(seed, "final fit")),
        expected=resampled.of_winner(entered),
        gain=resampled.of_winner(rivals, less=clinical) if rivals else None,
        stability=_stability({names[k]: held_out.panels[k] for k in ranked}),
        predictions=_predictions(held_out, best, clinical),
        skipped=skipped,
        repeated_rows=len(cohort) - len(np.unique(partitions.patient)),
        at=at,
        repeats=len(partitions.fold),
        folds=int(partitions.fold.max()) + 1,
        by_study=by_study,
        bootstraps=len(resampled.drawn),
    )


def _suitable(
    cohort: Cohort, wanted: Sequence[str | Strategy] | None, adjust: Adjust
) -> tuple[list[Strategy], dict[str, str]]:
    if wanted is None:
        wanted = [name for name in RECIPES if cohort.clinical or name != "clinical"]
    wanted = [wanted] if isinstance(wanted, str | Strategy) else wanted
    strategies = [as_strategy(strategy, adjust) for strategy in wanted]
    names = Counter(strategy.name for strategy in strategies)
    if twice := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"Two strategies are called {twice[0]!r}. Give each its own name.")
    skipped = {s.name: reason for s in strategies if (reason := s.unsuitable(cohort))}
    if len(skipped) == len(strategies):
        reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise ValueError(f"No strategy suits this cohort ({reasons or 'none was named'}).")
    return [strategy for strategy in strategies if strategy.name not in skipped], skipped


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


def _stability(panels: dict[str, list[tuple[str, ...]]]) -> pd.DataFrame:
    shares = {
        name: pd.Series(Counter(marker for panel in own for marker in panel), dtype=float)
        / len(own)
        for name, own in panels.items()
    }
    table = pd.DataFrame(shares).fillna(0.0).sort_index().rename_axis("marker")
    return table.iloc[np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")]


def _predictions(held_out: OutOfFold, best: int, clinical: int) -> pd.DataFrame:
    groups = pd.Categorical.from_codes(held_out.high[best, 0].astype(int), ["low", "high"])
    return pd.DataFrame(
        {
            "risk_score": held_out.score[best, 0],
            "risk": held_out.risk[best, 0],
            "risk_group": groups,
            "clinical_risk": held_out.risk[clinical, 0],
        }
    )
