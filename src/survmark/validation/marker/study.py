"""The effect of each marker, given the clinical variables: its size, shape and constancy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from survmark.cohort.cells import label
from survmark.cohort.cohort import Cohort
from survmark.cohort.describe import written_number
from survmark.cohort.design import Design, expand
from survmark.cohort.ranks import normal_scores
from survmark.cox.risk_sets import risk_sets
from survmark.cox.trends import trend_tests
from survmark.imputation.fits import Fits
from survmark.imputation.skewed import skewness
from survmark.model.clinical import FEW_VALUES, spline
from survmark.validation.added import LEVEL
from survmark.validation.marker.completed import Completed
from survmark.validation.marker.groups import named_groups

POWER = 0.8
_RATIO = ["hazard_ratio", "low", "high"]
_LONG_TAIL = 2.0  # a skewness at which a few patients would decide a straight line
_EVENTS_FOR_FOUR_KNOTS = 50


def marker_effects(cohort: Cohort, *, imputations: int = 20, seed: int = 0) -> pd.DataFrame:
    """Each marker's hazard ratio per SD, adjusted for the clinical variables.

    The markers must have been chosen without sight of these outcomes. Each in turn joins the
    clinical model of `added_value`, in which measurements have curves. That gains any threshold or
    interaction that a marker and the outcome both follow, and ``attrs["confounders"]`` names them.
    Gaps are imputed compatibly with the Cox model, and the fits pooled. With a competing event,
    the ratios are cause-specific.

    Returns:
        A row for each marker: ``hazard_ratio`` with its 95% limits ``low`` and ``high``; the
        likelihood-ratio ``p``, and ``p_holm``, which allows for the number of markers; ``coef``
        and ``se``; ``per``, the step to which these refer; and, where ``transform`` is ``log``,
        the ratio ``per_doubling`` with ``doubling_low`` and ``doubling_high``. A marker with two
        values sets one against the other. A category of more has a row for each level after the
        first, and one p-value. What cannot be estimated is NaN.

    >>> from survmark import load_cohort, marker_effects
    >>> effects = marker_effects(load_cohort("gbsg", transform={"pr": "log"}))
    >>> bool(effects.loc["pr", "high"] < 1)
    True
    """
    return MarkerStudy(cohort, imputations=imputations, seed=seed).effects.copy()


class MarkerStudy:
    """The analyses of a marker paper, which share one set of imputations.

    Shapes, changes with time and subgroups use only the patients whose marker was measured:
    imputed values would obey the straight, constant effect that those analyses put in doubt.

    Attributes:
        cohort: The patients, with the markers of all batches on one scale.
        imputations: How many copies are pooled; 1 if there are no gaps.
        clinical_terms: The size of the clinical model.
        confounders: Its thresholds and interactions, such as ``age > 50``; usually none.
        long_tailed: The markers with a long tail or an outlier, and no ``transform``.
        knots: The knots in each of its curves; 0 if it has none.
    """

    def __init__(self, cohort: Cohort, *, imputations: int = 20, seed: int = 0) -> None:
        self._data = data = Completed(cohort, imputations, seed)
        self.cohort, self.imputations = data.cohort, len(data)
        self.confounders = data.confounders
        self.clinical_terms = len(columns := data.design.columns)
        bends = max(
            sum(f"{c}{primes}" in columns for primes in ("'", "''")) for c in cohort.variables
        )
        self.knots = bends and bends + 2
        self.long_tailed = [
            name
            for name in cohort.markers
            if name not in cohort.levels | cohort.transform
            and (values := self.cohort.column(name).dropna()).nunique() > FEW_VALUES
            and abs(skewness(values.to_numpy())) > _LONG_TAIL
        ]
        self._steps = {name: _step(self.cohort, data.marker(name), name) for name in cohort.markers}
        self._owners = [name for name in cohort.markers for _ in self.terms(name)]

    def terms(self, marker: str) -> pd.Index:
        """A marker's rows in the tables: its name, or its levels if it has more than two."""
        levels = [f"{marker}: {level}" for level in self.cohort.levels.get(marker, ())[1:]]
        return pd.Index(levels if len(levels) > 1 else [marker], name="marker")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The table of `marker_effects`."""
        table = pd.concat(self._adjusted.values())
        sizes, words = zip(*(self._steps[name] for name in self._owners), strict=True)
        logged = [self.cohort.transform.get(name) == "log" for name in self._owners]
        powers = np.where(logged, np.log(2) / np.array(sizes), np.nan)
        ratio, low, high = table[_RATIO].to_numpy().T ** powers
        doubled = {"per_doubling": ratio, "doubling_low": low, "doubling_high": high}
        table = self._corrected(table.assign(per=words, **doubled))
        table.attrs["confounders"] = self.confounders
        return table[list(dict.fromkeys([*_RATIO, "p", "p_holm", *table]))]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """``effects``, but with a long-tailed marker by its ranks, which no outlier can sway."""
        parts = {name: self.effects.loc[self.terms(name)] for name in self._steps}
        for name in self.long_tailed:
            ranked = self.analyses.loc[[(name, "By ranks")]].droplevel("analysis")
            parts[name] = ranked.assign(per="per SD of its normal scores", per_doubling=np.nan)
        return self._corrected(pd.concat(parts.values()))

    @cached_property
    def analyses(self) -> pd.DataFrame:
        """Each marker unadjusted, adjusted, with the other markers too, and in complete cases."""
        data, rows = self._data, dict[tuple[str, str], np.ndarray]()
        for name in self._steps:
            adjusters = data.adjusters(name)
            others = [data.filled(other) for other in self._steps if other != name]
            found = {"Unadjusted": self._effect(name, [])}
            if adjusters.shape[1]:
                found["Adjusted"] = self._adjusted[name]
            if name in self.long_tailed:
                found["By ranks"] = self._effect(name, [adjusters], ranks=True)
            if others:
                found["With the other markers"] = self._effect(name, [adjusters, *others])
            own = self.cohort.keep({name, *self.cohort.clinical})
            if not (complete := ~np.isnan(own.values).any(axis=0)).all():
                found["Complete cases"] = self._effect(name, [adjusters], complete)
            for k, term in enumerate(self.terms(name)):
                rows |= {(term, how): part.to_numpy()[k] for how, part in found.items()}
        index = pd.MultiIndex.from_tuples(rows, names=["marker", "analysis"])
        like = found["Unadjusted"]
        return pd.DataFrame(list(rows.values()), index, like.columns).astype(like.dtypes)

    @cached_property
    def full_model(self) -> pd.DataFrame:
        """Every variable in one model. A clinical curve is summed up by its quartiles."""
        data, cohort = self._data, self.cohort
        kept = ~np.isin(data.design.variable, [cohort.variables.index(m) for m in cohort.markers])
        found = _clinical_contrasts(cohort, data.design)
        clinical = [(words, row[kept]) for words, row in found if row[kept].any()]
        names, weights = [words for words, _ in clinical], [row for _, row in clinical]
        size = len(self.effects)
        contrasts = np.zeros((size + len(names), kept.sum() + size))
        contrasts[:size, -size:] = np.eye(size)
        contrasts[size:, :-size] = np.reshape(weights, (len(names), kept.sum()))
        markers = [data.filled(name) / step for name, (step, _) in self._steps.items()]
        table = data.fit([data.clinical[:, kept], *markers]).ratios(contrasts)
        own = [f"{term}, {words}" for term, words in self.effects["per"].items()]
        return table.set_axis(pd.Index([*own, *names], name="variable"))

    @cached_property
    def detectable(self) -> pd.Series:
        """The adjusted hazard ratio, or its inverse, that this cohort had 80% power to find."""
        errors = ndtri(1 - LEVEL / 2 / len(self._steps)) + ndtri(POWER)
        return pd.Series(np.exp(errors * self.verdicts["se"]), name="detectable")

    @cached_property
    def relation(self) -> pd.DataFrame:
        """Spearman's correlation of each clinical variable, or level, with each marker."""
        cohort, size = self.cohort, len(self.cohort.clinical)
        design = expand(cohort.values[:size], cohort.clinical, cohort.levels)
        markers = np.vstack([self._data.marker(name).x for name in self._steps])
        owners = [cohort.clinical[row] for row in design.variable]
        names = [
            f"{name}: {column[len(name) + 1 : -1]}" if column != name else name
            for name, column in zip(owners, design.columns, strict=True)
        ]
        table = [[_spearman(term, marker) for marker in markers] for term in design.x]
        return pd.DataFrame(table, names, self.effects.index, float)

    def shape(self, marker: str) -> pd.DataFrame | None:
        """The adjusted hazard ratio against the median, by the marker's value as modelled.

        ``straight`` is the ratio under a straight line. In ``attrs``, ``p`` tests for any effect
        and ``p_curved`` for a departure from that line. None for a category, or two values.
        """
        data, values = self._data, self._data.marker(marker).x[0]
        known = ~np.isnan(values)
        seen, first = np.unique(values[known], return_index=True)
        if marker in self.cohort.levels or len(seen) <= 2:
            return None
        if len(seen) <= FEW_VALUES:
            terms = np.vstack([values, values == seen[1:-1, None]])
        else:
            terms = spline(values, 3 + (self.cohort.event[known].sum() >= _EVENTS_FOR_FOUR_KNOTS))
        low, middle, high = np.quantile(values[known], [0.025, 0.5, 0.975], method="lower")
        at = seen if len(seen) <= FEW_VALUES else np.union1d(np.linspace(low, high, 80), middle)
        rows = np.array([np.interp(at, seen, term[known][first]) for term in terms]).T
        rows -= rows[at == middle]
        none, straight, curved = (
            data.fit([data.adjusters(marker), terms[:size]], known) for size in (0, 1, len(terms))
        )
        table = curved.ratios(rows).assign(straight=straight.ratios(rows[:, :1])["hazard_ratio"])
        table.attrs = {"p": curved.test(none), "p_curved": curved.test(straight)}
        return table.set_axis(pd.Index(at, name=marker))

    @cached_property
    def proportional_hazards(self) -> pd.Series:
        """The p-value for a change with time in each adjusted effect: the median over copies."""
        found = {}
        for name in self._steps:
            marker = self._data.marker(name)
            fits = self._data.fit([self._data.adjusters(name), marker.x], ~np.isnan(marker.x[0]))
            owner = np.repeat([-1, 0], [len(fits.copies[0]) - len(marker.x), len(marker.x)])
            tests = [
                trend_tests(Design(x, (), owner), [name], fits.risk, fit)["p"].iloc[0]
                for x, fit in zip(fits.copies[:5], fits.fits, strict=False)
            ]
            found[name] = np.median(tests)
        return pd.Series(found, name="p").rename_axis("marker")

    def early_and_late(self, marker: str, at: float) -> pd.DataFrame:
        """The adjusted effect up to a time, and afterwards in those who are still followed."""
        data, x = self._data, self._data.marker(marker).x
        known, found = ~np.isnan(x[0]), {}
        for name, own in {"Early": data.outcome.time <= at, "Late": data.outcome.time > at}.items():
            outcome = replace(data.outcome, event=data.outcome.event * own).take(known)
            copies = [np.vstack([terms, x]).compress(known, 1) for terms in data.adjusters(marker)]
            ratios = self._ratios(marker, Fits(copies, risk_sets(outcome)))
            found[name] = ratios.assign(events=outcome.event.sum())
        return pd.concat(found, names=["period"]).swaplevel()

    def subgroups(self, subgroups: Sequence[str] | Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """Each adjusted effect in each subgroup, with the likelihood-ratio ``p_interaction``.

        Args:
            subgroups: Columns, such as the treatment, or conditions such as ``"age > 50"``; or
                names, each for a list of conditions. A measurement is split at its median.
        """
        data, rows = self._data, {}
        divisions = named_groups(self.cohort, subgroups)
        for name, (step, _) in self._steps.items():
            x = data.marker(name).x / step
            for by, groups in divisions.items():
                among = (groups.codes >= 0) & ~np.isnan(x[0])
                member = (groups.codes == np.arange(len(groups.categories))[:, None]) & among
                base = [data.adjusters(name), member[1:]]
                apart = data.fit([*base, *(term * member for term in x)], among)
                table = apart.ratios(
                    np.eye(len(x) * len(member)),
                    patients=np.tile(member.sum(axis=1), len(x)),
                    events=np.tile(member @ self.cohort.event, len(x)),
                    p_interaction=apart.test(data.fit([*base, x], among)),
                )
                for k, term in enumerate(self.terms(name)):
                    own = table.iloc[k * len(member) : (k + 1) * len(member)]
                    rows[term, by] = own.set_axis(groups.categories)
        return pd.concat(rows, names=["marker", "by", "subgroup"])

    @cached_property
    def _adjusted(self) -> dict[str, pd.DataFrame]:
        return {name: self._effect(name, [self._data.adjusters(name)]) for name in self._steps}

    def _corrected(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of all the terms, with ``p_holm``. The levels of a marker share one test."""
        p = holm(pd.Series(dict(zip(self._owners, table["p"], strict=True))))
        return table.assign(p_holm=[p[name] for name in self._owners])

    def _effect(
        self,
        name: str,
        others: list[np.ndarray],
        among: np.ndarray | None = None,
        ranks: bool = False,
    ) -> pd.DataFrame:
        data, rows = self._data, np.ones(len(self.cohort), bool) if among is None else among
        x = data.filled(name)
        if ranks:
            x = normal_scores(x, axis=2)
            x *= self._steps[name][0] / x.std(axis=2, ddof=1, keepdims=True)
        fits = data.fit([*others, x], among)
        p, events = fits.test(data.fit(others, among)), self.cohort.event[rows].sum()
        return self._ratios(name, fits, p=p, patients=rows.sum(), events=events)

    def _ratios(self, name: str, fits: Fits, **more: float) -> pd.DataFrame:
        terms = self.terms(name)
        return fits.ratios(self._steps[name][0] * np.eye(len(terms)), terms, **more)


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction for the number of tests. A NaN is no test."""
    rising = p.dropna().sort_values(kind="stable")
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _spearman(one: np.ndarray, other: np.ndarray) -> float:
    """NaN if either is constant among the patients who have both."""
    ranks = ndtr(normal_scores(np.array([one, other])[:, ~np.isnan(one + other)], axis=1)) - 0.5
    spread = np.sqrt(np.square(ranks).sum(axis=1).prod())
    return ranks[0] @ ranks[1] / spread if spread else np.nan


def _step(cohort: Cohort, marker: Design, name: str) -> tuple[float, str]:
    """The change in a marker to which its hazard ratio refers, and that in words."""
    if levels := cohort.levels.get(name):
        return 1.0, f"{levels[1] + ' ' if len(levels) == 2 else ''}against {levels[0]}"
    seen = np.unique(values := marker.x[0][~np.isnan(marker.x[0])])
    if len(seen) <= 2:
        low, high = cohort.reading.recorded(name, seen[[0, -1]])
        return float(np.ptp(seen)) or 1.0, f"{label(high)} against {label(low)}"
    sd = float(values.std(ddof=1))
    if cohort.transform.get(name) == "log":
        return sd, f"per SD ({written_number(np.exp(sd))}-fold)"
    return sd, f"per SD ({written_number(sd)})"


def _clinical_contrasts(cohort: Cohort, design: Design) -> Iterator[tuple[str, np.ndarray]]:
    """Words and weights for each level against the first, or one quartile against the other."""
    for row, name in enumerate(cohort.clinical):
        values = cohort.reading.recorded(name, cohort.values[row])
        known, levels = values[~np.isnan(values)], cohort.levels.get(name)
        shown = np.unique(known)
        if not levels and len(shown) > FEW_VALUES:
            quartiles = np.quantile(known, [0.25, 0.75], method="lower")
            shown = quartiles if np.ptp(quartiles) else np.quantile(shown, [0, 0.5], method="lower")
        words = [levels[int(value)] if levels else written_number(value) for value in shown]
        patients = [np.argmax(values == value) for value in shown]
        terms = np.where(design.variable == row, design.x[:, patients].T, 0.0)
        for word, weights in zip(words[1:], terms[1:] - terms[0], strict=True):
            yield f"{name}, {word} against {words[0]}", weights
    for term in np.flatnonzero(design.variable >= len(cohort.variables)):
        yield f"Further term: {design.columns[term]}", np.eye(len(design.x))[term]
