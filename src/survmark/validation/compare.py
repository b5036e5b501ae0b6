"""Find which strategy predicts best in a cohort, and how well it will really do."""

from collections import Counter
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
from survmark.selection.strategies import STRATEGIES, Adjust, as_strategy
from survmark.validation.cross_validation import CrossValidation, cross_validate
from survmark.validation.entrants import Entrant, Entrants, entrants
from survmark.validation.winner import Bootstrap, bootstrap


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
    strategies: Entrants | None = None,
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

    Filling gaps, scaling, screening and tuning all happen inside each training set. Harrell's C
    counts pairs within a fold and stratum. Intervals come from bootstrapping the out-of-fold
    predictions; they are approximate, since no model is refitted.

    Args:
        cohort: Raw patients, with or without gaps.
        strategies: As in ``cross_validate``. By default, every built-in one that suits the cohort.
            An outside estimator is ranked, but never recommended or saved.
        repeats: Random partitions into folds.
        folds: Folds in each.
        by_study: Leave out one stratum at a time, in place of random folds.
        at: The time for absolute risks; by default a round one that every stratum reaches.
        adjust: How the named strategies put the markers of different batches on one scale.
        bootstraps: Bootstrap samples.
        seed: Fixes the result, whatever ``n_jobs`` is.
        n_jobs: Cores to use.
    """
    require_positive(bootstraps=bootstraps)
    require_observed(cohort)
    chosen, skipped = _suitable(cohort, strategies, adjust)
    names, entered = [strategy.name for strategy in chosen], list(range(len(chosen)))
    # The clinical model is the yardstick even when it is not in the race.
    run = chosen if "clinical" in names else [*chosen, as_strategy("clinical")]
    held_out = cross_validate(
        cohort,
        run,
        repeats=repeats,
        folds=folds,
        by_study=by_study,
        at=at,
        seed=seed,
        n_jobs=n_jobs,
    )
    clinical, c_index = held_out.names.index("clinical"), held_out.c_index.to_numpy()
    resampled = bootstrap(held_out, bootstraps, seed, n_jobs)
    sizes = [np.mean([len(panel) for panel in panels]) for panels in held_out.panels]
    ranked = sorted(entered, key=lambda k: (-c_index[k], sizes[k]))
    # An outside estimator is ranked, but only a Model can be saved, and so recommended.
    savable = {k: strategy for k, strategy in enumerate(run) if isinstance(strategy, Strategy)}
    contenders = [k for k in entered if k in savable] or [clinical]
    best = next((k for k in ranked if k in savable), clinical)
    rivals = [k for k in contenders if k != clinical]
    summary = _intervals(resampled, c_index, ranked, names, None)
    summary = summary.rename(columns={"difference": "c_index"})
    differences = {
        against: _intervals(resampled, c_index, [k for k in ranked if k != base], names, base)
        for against, base in (("clinical", clinical), ("recommended", best))
    }
    return Comparison(
        summary=summary.assign(markers=[sizes[k] for k in ranked]),
        differences=pd.concat(differences, names=["against"]),
        recommended=held_out.names[best],
        model=savable[best].fit(cohort, derive(seed, "final fit")),
        expected=resampled.of_winner(contenders),
        gain=resampled.of_winner(rivals, less=clinical) if rivals else None,
        stability=_stability({names[k]: held_out.panels[k] for k in ranked}),
        predictions=_predictions(held_out, best, clinical),
        skipped=skipped,
        repeated_rows=len(cohort) - len(np.unique(held_out.patient)),
        at=held_out.at,
        repeats=len(held_out.fold),
        folds=int(held_out.fold.max()) + 1,
        by_study=by_study,
        bootstraps=len(resampled.drawn),
    )


def _suitable(
    cohort: Cohort, wanted: Entrants | None, adjust: Adjust
) -> tuple[list[Entrant], dict[str, str]]:
    if wanted is None:
        wanted = [name for name in STRATEGIES if cohort.clinical or name != "clinical"]
    strategies = entrants(wanted, adjust)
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


def _predictions(held_out: CrossValidation, best: int, clinical: int) -> pd.DataFrame:
    groups = pd.Categorical.from_codes(held_out.high[best, 0].astype(int), ["low", "high"])
    return pd.DataFrame(
        {
            "risk_score": held_out.score[best, 0],
            "risk": held_out.risk[best, 0],
            "risk_group": groups,
            "clinical_risk": held_out.risk[clinical, 0],
        }
    )
