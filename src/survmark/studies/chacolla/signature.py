"""The ways of choosing a gene signature, and what each reports on shuffled outcomes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from survmark.cohort.cohort import Cohort
from survmark.metrics.concordance import harrell_c
from survmark.model.finish import finish_cox
from survmark.model.model import Model
from survmark.model.step import Learner, prepared
from survmark.model.strategy import Fitter, Selector, Strategy
from survmark.resampling.loops import require_positive, run_tasks
from survmark.resampling.seeds import derive, generator
from survmark.selection.lasso import lasso_coef
from survmark.selection.panel import panel_coef, ranked_markers
from survmark.selection.ridge import ridge_coef
from survmark.selection.sign_average import sign_average_coef
from survmark.selection.swarm.search import swarm_panels
from survmark.studies.chacolla.random_sets import random_set_coef
from survmark.studies.chacolla.splits import Holdout
from survmark.studies.chacolla.swarm_core import core_coef

#: The three procedures of `selection_bias`, the honest one last.
PROCEDURES = ("Choose and score on all", "Choose on all, then split", "Split, then choose")


def signature_methods(
    steps: Sequence[Learner],
    prefilters: Sequence[int],
    *,
    size: int = 10,
    core_size: int = 4,
    models: int = 10,
    **search: Any,
) -> list[Strategy]:
    """The swarm methods and their rivals, each behind the same steps.

    Small panels hold ``size`` markers. A swarm search has ``models`` swarms, but each of the
    completed core's many searches has a third as many. Other keywords go to ``swarm_search``.
    """
    core = partial(core_coef, prefilters=prefilters, core_size=core_size, size=size, **search)
    swarms = partial(swarm_panels, size=size, models=models, **search)
    selectors: dict[str, Selector] = {
        "Completed core": partial(core, models=max(1, models // 3)),
        "Top genes, refitted": partial(top_markers_coef, size=size),
        "Sign average": partial(sign_average_coef, size=size),
        "Lasso": lasso_coef,
        "Ridge": ridge_coef,
        "Random genes": partial(random_set_coef, size=size),
    }
    return [
        _FromSwarms("Best swarm", swarms, "best", steps),
        _FromSwarms("Most frequent in swarms", swarms, "frequent", steps),
        *(Strategy(name, selector, steps=steps) for name, selector in selectors.items()),
    ]


class _FromSwarms(Strategy):
    """The panel called ``keep``, of a search that the next strategy may read too."""

    def __init__(self, name: str, search: Any, keep: str, steps: Sequence[Learner]) -> None:
        super().__init__(name, search, steps=steps)
        self.search, self.keep = search, keep

    def fit_on(self, fitter: Fitter, seed: int) -> Model:
        ready = fitter.once(prepared, fitter.cohort, self.steps)
        panel = fitter.once(self.search, ready, seed)[self.keep]
        return finish_cox(ready, panel_coef(ready, panel), name=self.name)


def selection_bias(
    split: Holdout, fit: Selector, *, permutations: int = 20, seed: int = 0, n_jobs: int = 1
) -> pd.DataFrame:
    """The C that three procedures report when outcomes are shuffled, so that the truth is 0.5.

    The first chooses markers and scores them on all the patients. The second keeps those
    markers, but refits them on the training patients and scores them on the rest. The third, the
    honest one, also chooses on the training patients alone.
    Each row is one shuffle within strata. The split's steps read no outcome, so they serve all.
    """
    require_positive(permutations=permutations)
    strategy, held = Strategy("Signature", fit), split.held

    def three_ways(cohorts: list[Cohort], permutation: int) -> list[float]:
        everyone = cohorts[0].permuted(generator(seed, "selection bias", permutation))
        known, test = everyone.outcome.take(~held), everyone.outcome.take(held)
        train = cohorts[1].with_outcome(known.time, known.event, known.competing)
        key = derive(seed, "selection bias fit", permutation)
        leaky, honest = strategy.fit(everyone, key), strategy.fit(train, key)
        refitted = finish_cox(train, panel_coef(train, leaky.markers))
        tested = (harrell_c(test, model.predict(everyone)[held]) for model in (refitted, honest))
        return [harrell_c(everyone.outcome, leaky.predict(everyone)), *tested]

    cohorts = [split.everyone.as_recorded(), split.train.as_recorded()]
    rows = run_tasks(three_ways, cohorts, range(permutations), n_jobs=n_jobs, label="Shuffles")
    return pd.DataFrame(rows, columns=PROCEDURES)


def top_markers_coef(cohort: Cohort, seed: int = 0, *, size: int = 10) -> pd.Series:
    """Coefficients of the clinical variables and the ``size`` markers with the smallest p."""
    require_positive(size=size)
    return panel_coef(cohort, ranked_markers(cohort).index[:size])
