# %% [markdown]
# # A marker paper: is this marker prognostic?

# %%
import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from survmark import added_value, compare, plots, validation
from survmark.cohort import cohort_table
from survmark.plots import readable
from survmark.publish import Page, statements, text
from survmark.validation import holm, written_p

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# Your own cut-offs for the curves, in a marker's recorded units, as in {ki67: [14, 30]}.
# Default: thirds.
cuts: dict[str, list[float] | float] = {}
# Also search for each marker's best cut-off, and correct its result for the search.
find_cut: bool = False
# Columns or conditions that divide the patients, as in [sex, "age > 70"]; or names, each for a list
# of conditions. A measurement is split at its median.
subgroups: list[str] | dict[str, list[str]] = []
# The column of treatments, to ask whether a marker predicts who benefits.
treatment: str | None = None
# Where early follow-up ends, for an effect that changes with time. Default: the median event time.
early_until: PositiveFloat | None = None
# Completed copies of the cohort, if it has gaps.
imputations: PositiveInt = 20
# Random partitions into five folds, for the gain in prediction.
repeats: PositiveInt = 2

# %% tags=["hide-input"]
page = Page(globals())
patients = page.cohort(cohort, **page.keywords)
if len(patients.markers) > 12:
    raise ValueError(
        f"This chapter is for up to 12 markers chosen in advance, and there are "
        f"{len(patients.markers):,}. Name yours in markers, or run compare to choose among many."
    )
if strays := [name for name in cuts if name not in patients.markers]:
    raise ValueError(f"cuts names {strays[0]!r}, which is not one of the markers.")

# %%
study = validation.MarkerStudy(patients, imputations=imputations, seed=seed)
effects = study.effects  # the table that survmark.marker_effects(patients) gives
shapes = {name: shape for name in patients.markers if (shape := study.shape(name)) is not None}
curve_tests = pd.DataFrame([own.attrs for own in shapes.values()], shapes, ["p", "p_curved"], float)

# Each question is asked of every marker, so its p-values are corrected by Holm's method.
any_curve = holm(curve_tests["p"])
bent = holm(curve_tests["p_curved"]).loc[lambda p: p <= 0.05].index
changing = holm(study.proportional_hazards).loc[lambda p: p <= 0.05].index

# %% tags=["hide-input"]
RATIO = "Hazard ratio (95% CI)"
several, events = len(patients.markers) > 1, int(patients.event.sum())
pooled, has_competing = study.imputations > 1, bool(patients.outcome.competing.any())
adjusted = "Adjusted" if patients.clinical else "Unadjusted"
allowing = f", allowing for {len(patients.markers)} markers" if several else ""


def named(*names):
    """Columns' names for a sentence."""
    *first, last = (text(readable(name)) for name in names)
    return f"{', '.join(first)} and {last}" if first else last


def ratios(table, columns=("hazard_ratio", "low", "high")):
    return [plots.written_ratio(*row) for row in table[list(columns)].to_numpy()]


def counts_and_ratios(table):
    counts = table[["patients", "events"]].rename(columns=str.capitalize)
    return counts.assign(**{RATIO: ratios(table)})


def answer(name):
    """The sentences that say whether one marker is prognostic."""
    own, ranked = study.verdicts.loc[study.terms(name)], name in study.long_tailed
    first = own.iloc[0]
    if np.isnan(first["p"]):
        yield f"**The effect of {named(name)} cannot be estimated.** It does not vary, or the"
        yield "clinical variables or strata already determine it."
        return
    given = ", given the clinical variables" if set(patients.clinical) - {name} else ""
    claim, found = f"{named(name)} is prognostic{given}", first["p_holm"] <= 0.05
    if found:
        strength = "clear" if first["p_holm"] <= 0.01 else "some"
        yield f"**There is {strength} evidence that {claim}.**"
    elif name in bent and any_curve[name] <= 0.01:
        yield f"**There is evidence that {claim}.**"
        yield f"That comes from its curve ({written_p(any_curve[name])})."
    else:
        yield f"**There is too little evidence to say whether {claim}.**"

    test = f"{written_p(first['p_holm'])}{allowing}"
    if own["se"].hasnans or len(own) > 1:
        yield f"The test of its levels gives {test}."
        if own["se"].hasnans:
            yield "A group has one patient, no events or all the early ones,"
            yield "so its ratio has no finite estimate."
    else:
        ratio, low, high, doubled = first[["hazard_ratio", "low", "high", "per_doubling"]]
        if ranked:
            yield "It has a few extreme values, so this answer rests on its ranks."
        if found and name in shapes and (ranked or name not in bent):
            yield f"Higher values go with a {'higher' if ratio > 1 else 'lower'} hazard."
        per = "for " * (name not in shapes) + text(first["per"])
        per += f", or {doubled:.2f} per doubling" if doubled > 0 else ""
        yield f"The {'cause-specific ' * has_competing}hazard ratio is {ratio:.2f}"
        yield f"(95% CI {low:.2f} to {high:.2f}) {per}; {test}."
        if not found and name not in bent:
            least = study.detectable[name]
            yield "That does not show that it has no effect: the cohort could be counted on to"
            yield f"detect only a ratio below {1 / least:.2f} or above {least:.2f}."

    measured = ~np.isnan(patients.values[patients.variables.index(name)])
    if measured.mean() < 0.8:
        yield f"It was measured in only {measured.sum():,} of the {len(patients):,} patients, and"
        yield "imputed in the rest."
    if name not in shapes:
        levels = validation.value_groups(patients, name)
        if pd.Series(patients.event).groupby(levels, observed=True).sum().min() < 5:
            yield "One group has under five events, so p is only rough."
    among = study.analyses.loc[own.index[0], "p"].get("With the other markers", 0)
    if found and not ranked and among > 0.05:
        yield f"Whether it adds to the other markers is unclear ({written_p(among)})."
    if name in bent and not ranked:
        yield "A curve fits better than a straight line, so one ratio is a poor summary."
    if name in changing:
        yield "The effect changes with time, so the ratio is an average over follow-up."


for name in patients.markers:
    page.say(" ".join(answer(name)))
page.say(
    f"The clinical variables: {named(*patients.clinical)}."
    if patients.clinical
    else "No `clinical` variable was named, so a marker may only repeat what is known already."
)
further = ", ".join(map(text, study.confounders))
if further:
    page.say(
        "A marker and the outcome both follow something in those variables that smooth, additive "
        f"effects would miss. So every adjusted model also holds: {further}."
    )
page.record("further terms", list(study.confounders))
if events < 5 * (study.clinical_terms + 1):
    page.warn(
        f"There are only {events} events for the {study.clinical_terms + 1} terms of each model. "
        "With under five a term, ratios are exaggerated and p-values too small."
    )
for column in ("hazard_ratio", "low", "high", "p", "p_holm"):
    page.record(column, effects[column])
page.record("verdict p", study.verdicts["p_holm"])
page.record("curved", list(bent))
page.record("changes with time", list(changing))

# %% [markdown]
# This report is for a marker, or a few, **chosen before looking at the outcomes**. It gives the
# evidence for the answer above in the order of a paper, and ends with the methods paragraph and
# the REMARK checklist. If these same patients picked the markers from a longer list, every ratio
# here is too large and every p-value too small: use [compare](compare.ipynb) on the whole list.
#
# ## The patients

# %% tags=["hide-input"]
page.patients(patients)
described = cohort_table(patients, variables=patients.variables)
caption = "The patients. Median follow-up is the reverse Kaplan-Meier estimate."
page.table("cohort", described, caption=caption)
page.figure(
    "distributions",
    plots.marker_distributions(study.cohort),
    caption="Each marker's distribution"
    + (", with every batch brought to the same mean and SD." if patients.batch else "."),
)
if study.long_tailed:
    page.warn(
        f"A few extreme values of {named(*study.long_tailed)} weigh heavily in every ratio below "
        "that is not by ranks. Check that they are real. For a concentration or a count, set "
        "`transform` to `log`, which also gives the ratio per doubling."
    )
if patients.clinical:
    page.table(
        "relation",
        study.relation.rename(columns=readable).rename_axis("variable"),
        caption="Spearman's correlation of each marker with the clinical variables. The more a "
        "marker follows them, the less of its effect is left after adjustment.",
        digits=2,
    )

# %% [markdown]
# ## Hazard ratios
#
# An unadjusted ratio says whether a marker goes with the outcome. The adjusted one says whether it
# still does among patients who are alike in the clinical variables, and that is the claim that
# matters. A marker that only follows a clinical variable looks useful if that variable is forced
# into a straight line, so each clinical measurement is given a curve.

# %%
analyses = study.analyses

# %% tags=["hide-input"]
shown = pd.DataFrame({"Comparison": effects["per"], RATIO: ratios(effects)})
if effects["per_doubling"].notna().any():
    doubled = ratios(effects, ("per_doubling", "doubling_low", "doubling_high"))
    shown["Per doubling"] = np.where(effects["per_doubling"].notna(), doubled, "–")
shown["p"] = effects["p"]
if several:
    shown["Holm's p"] = effects["p_holm"]
kind = f"{'cause-specific ' * has_competing}hazard ratios"
pooling = f", pooled over {study.imputations} imputations" * pooled
page.table(
    "hazard-ratios",
    shown,
    caption=f"{adjusted} {kind}{pooling}, with likelihood-ratio tests."
    + " Each marker is in a model of its own." * several
    + " A category's levels share one test." * (len(effects) > len(patients.markers)),
)
page.table(
    "analyses",
    counts_and_ratios(analyses).assign(p=analyses["p"]).rename_axis(["marker", "Analysis"]),
    caption="The same comparisons under each analysis, with uncorrected p-values."
    + f" By ranks is {adjusted.lower()}, per SD of normal scores." * bool(study.long_tailed)
    + f" Complete cases are {adjusted.lower()}; the other rows are pooled." * pooled,
)
main = analyses.query("analysis in ['Unadjusted', 'Adjusted', 'By ranks']")
page.figure(
    "forest",
    plots.forest(main.set_axis([f"{term}, {how.lower()}" for term, how in main.index])[:100]),
    caption=f"The {kind} with 95% intervals: per SD of a measurement, or against the first level.",
)
if patients.clinical or several:
    page.table(
        "full-model",
        pd.DataFrame({RATIO: ratios(study.full_model)}, study.full_model.index),
        caption="Every variable in one model. A clinical measurement is summed up by the ratio "
        "between two of its values, as a rule its quartiles."
        + " It leaves out the further terms, whose products are of normal scores."
        * bool(further),
    )
if pooled:
    page.say(
        "Imputation assumes that the other variables and the outcome explain why a value is "
        "missing. Complete cases assume something else, and use fewer patients. If the two "
        "disagree by more than their intervals allow, find out why the gaps arose."
    )
page.record("analyses", analyses["hazard_ratio"].tolist())

# %% [markdown]
# ## Is one ratio enough?
#
# A single hazard ratio assumes that each step in the marker multiplies the hazard by the same
# amount, and does so throughout follow-up. Both can be checked.

# %%
steady = study.proportional_hazards
split = early_until or float(f"{np.median(patients.time[patients.event == 1]):.2g}")
periods = [study.early_and_late(name, split) for name in changing]

# %% tags=["hide-input"]
checks = steady.to_frame("Changes with time, p")
if shapes:
    page.figure(
        "shapes",
        plots.marker_shapes(study.cohort, shapes),
        caption=f"The shape of each {adjusted.lower()} effect with its 95% band, among the middle "
        "95% of patients, beside the straight line that one ratio assumes.",
    )
    checks.insert(0, "Any curve, p", curve_tests["p"])
    checks.insert(1, "Not straight, p", curve_tests["p_curved"])
page.table(
    "checks",
    checks,
    caption="Tests of a curve against no effect and against a straight line, and " * bool(shapes)
    + f"{'t' if shapes else 'T'}he score test of proportional hazards, uncorrected.",
)
among_shapes = f", allowing for {len(shapes)} markers" * (len(shapes) > 1)
if len(bent):
    page.say(f"A curve fits {named(*bent)} better than a line{among_shapes}: report the figure.")
elif shapes:
    page.say(f"No effect clearly bends{among_shapes}.")
if periods:
    page.say(f"For {named(*changing)}, the effect changes with time.")
    both = pd.concat(periods)
    page.table(
        "early-and-late",
        pd.DataFrame({"Events": both["events"], RATIO: ratios(both)}).rename_axis(
            ["marker", "Follow-up"]
        ),
        caption=f"{adjusted} {kind} up to {statements.when(split, patients.time_unit)} "
        "(early), and afterwards (late).",
    )
    page.record("early and late", both["hazard_ratio"].tolist())
else:
    page.say("No effect clearly changes with time, though the test needs many events to see it.")
page.record("proportional hazards p", steady)

# %% [markdown]
# ## Outcome by marker group
#
# Groups make a picture that anyone can read. They throw information away and are not adjusted, so
# the evidence rests on the hazard ratios above.

# %%
groups = {
    name: validation.value_groups(study.cohort, name, np.atleast_1d(cuts.get(name, [])))
    for name in patients.markers
}

# %% tags=["hide-input"]
curves = "Aalen-Johansen cumulative incidence" if has_competing else "Kaplan-Meier"
curve_figures = []
for name, own in groups.items():
    if not 1 < len(own.categories) <= 12:
        continue
    outcome, own = patients.outcome.take(own.notna()), own.dropna()
    p = validation.compare_groups(outcome, own).p
    note = f"Log-rank {written_p(p)}" if p >= 0 else None
    how = "at the given cut-offs" if name in cuts else "in thirds, as nearly as ties allow"
    curve_figures.append(f"curves {name}")
    page.figure(
        curve_figures[-1],
        plots.kaplan_meier(outcome, own, title=name, note=note),
        caption=f"{curves} curves with 95% bands, by {named(name)}"
        + (f" {how}." if own.categories[0].startswith("≤ ") else ".")
        + " The log-rank test is of the cause-specific hazard." * has_competing
        + " The test compares patients within strata; the curves pool them."
        * bool(patients.strata),
    )
    page.record(f"log-rank p, {name}", p)

# %%
searches = {name: validation.best_cut(patients, name, seed=seed) for name in shapes if find_cut}

# %% tags=["hide-input"]
searches = {name: cut for name, cut in searches.items() if cut}
if searches:
    results = {
        (name, f"> {cut.cut:g}", result): (plots.written_ratio(own.value, own.low, own.high), p)
        for name, cut in searches.items()
        for result, own, p in (
            (f"Corrected for {cut.tried} cut-offs", cut.hazard_ratio, cut.p),
            ("Uncorrected: do not quote", cut.naive_hazard_ratio, cut.naive_p),
        )
    }
    index = pd.MultiIndex.from_tuples(results, names=["marker", "Best cut-off", "Result"])
    page.table(
        "best-cut",
        pd.DataFrame(results.values(), index, [RATIO, "p"]),
        caption=f"The cut-off that separates the patients best, with the {adjusted.lower()} ratio "
        f"of those above it to the rest{', in complete cases' * pooled}. A corrected p-value "
        "comes from 999 simulated searches, so it is never below 0.001."
        + " It does not allow for searching several markers."
        * (len(searches) > 1),
    )
    page.say(
        "Some cut-off looks good even for a useless marker, so the best one's result has to be "
        "corrected ([Altman et al. 1994](https://doi.org/10.1093/jnci/86.11.829)). Another cohort "
        "would choose another value. Unless the shape above shows a step, it is no threshold."
    )
    page.record("best cut-off", {name: cut.cut for name, cut in searches.items()})
    page.record("best cut-off p", {name: cut.p for name, cut in searches.items()})
elif find_cut:
    page.warn("No cut-off was searched for: that needs a measurement, and at least five events.")

# %% [markdown]
# ## Subgroups and treatment
#
# An effect that is significant in one subgroup and not in another has not been shown to differ.
# That takes a test of interaction. With the treatment as the subgroup, the same test asks whether
# the marker is *predictive*: whether the treatment's effect depends on it.

# %%
divisions = [given for given in ([treatment] if treatment else [], subgroups) if given]
within = [study.subgroups(given) for given in divisions]

# %% tags=["hide-input"]
subgroup_figures = []
if within:
    found = pd.concat(within).loc[lambda table: ~table.index.duplicated()]
    found = found.iloc[
        np.argsort(effects.index.get_indexer(found.index.droplevel([1, 2])), kind="stable")
    ]
    opens = ~found.index.droplevel("subgroup").duplicated()
    interactions = found.loc[opens, "p_interaction"].droplevel("subgroup")
    note = [f"interaction {written_p(p)}" if p >= 0 else "" for p in found["p_interaction"]]
    labelled = found.assign(note=np.where(opens, note, ""))
    for term, own in labelled.groupby("marker", sort=False):
        subgroup_figures.append(f"subgroups {term}")
        labels = [f"{by}: {level}" for _, by, level in own.index]
        page.figure(
            subgroup_figures[-1],
            plots.forest(own.set_axis(labels)),
            caption=f"{named(term)}, {text(effects.loc[term, 'per'])}: {adjusted.lower()} {kind} "
            "in each subgroup, with likelihood-ratio tests of interaction.",
        )
    page.table(
        "subgroups",
        counts_and_ratios(found)
        .assign(**{"Interaction p": found["p_interaction"].where(opens)})
        .set_axis([f"{readable(term)}, {readable(by)}: {level}" for term, by, level in found.index])
        .rename_axis("Marker and subgroup"),
        caption="The subgroups, among patients whose marker was measured. The p-values are "
        "uncorrected.",
    )
    page.record("interaction p", interactions.tolist())
    # The levels of one marker share a test.
    tests = interactions.loc[[study.terms(name)[0] for name in patients.markers]]
    tests = tests.rename({study.terms(name)[0]: name for name in patients.markers}, level=0)
    is_treatment = tests.index.get_level_values("by") == treatment
    for (name, _), p in holm(tests[is_treatment]).items():
        question = f"**Is {named(name)} predictive?**"
        depends = f"the effect of {named(treatment)} depends on it"
        if np.isnan(p):
            page.warn(f"{named(name)} cannot be compared between the groups of {named(treatment)}.")
        elif p <= 0.05:
            page.say(
                f"{question} There is evidence that {depends} ({written_p(p)}{allowing}). That "
                "shows who benefits only if treatment was randomised."
            )
        else:
            page.say(
                f"{question} There is too little evidence to say that {depends} ({written_p(p)}"
                f"{allowing}). An interaction needs about four times the events that an effect of "
                "the same size does."
            )
    if len(rest := holm(tests[~is_treatment]).dropna()):
        differing = [f"{named(name)} by {named(by)}" for name, by in rest.index[rest <= 0.05]]
        there = f"Allowing for {len(rest)} tests of subgroups, there" if len(rest) > 1 else "There"
        page.say(
            f"{there} is evidence that the effect differs for {', and for '.join(differing)}."
            if differing
            else f"{there} is too little evidence to say that an effect differs between subgroups."
        )
else:
    page.say("This run names no `subgroups` and no `treatment`.")

# %% [markdown]
# ## What it adds, and what could have been missed
#
# Evidence and size are two questions, and clear evidence of a small gain is common. The first is a
# test that allows for any skew in the markers. The second compares predictions with and without
# them, for patients whom neither model has seen.

# %%
evidence, gains = added_value(patients, seed=seed), pd.DataFrame()
with page.optional("The gain in prediction"):
    models = ["clinical", "smooth"]
    race = compare(
        patients, strategies=models, repeats=repeats, bootstraps=200, at=predict_at, seed=seed
    )
    gains = race.gains

# %% tags=["hide-input"]
page.say(text(evidence))
page.record("added value p", evidence.p)
if len(gains):
    horizon = statements.when(race.at, patients.time_unit)
    page.table(
        "gains",
        gains.rename(columns={"value": "Gain"}).rename_axis("Measure"),
        caption=f"What the marker{'s add' if several else ' adds'} to "
        f"{'the clinical model' if patients.clinical else 'knowing nothing'} in held-out patients; "
        "above zero is better."
        + f" Risks are by {horizon}, and the threshold is the average risk." * (len(gains) > 1)
        + " These intervals are wide, and often span zero when the test is clear.",
        digits=4,
    )
    page.record("gains", gains["value"])
least = study.detectable
page.table(
    "detectable",
    pd.DataFrame({"Comparison": study.verdicts["per"], "Below": 1 / least, "Or above": least}),
    caption=f"The {adjusted.lower()} hazard ratios that {events:,} events had 80% power to detect "
    f"at the 5% level{allowing}. A ratio nearer to 1 could easily have been missed.",
    digits=2,
)
page.record("detectable", least)

# %% [markdown]
# ## For the manuscript
#
# `manuscript.docx` holds this paragraph, the main tables and figures, and the checklist. Each
# figure is also saved as SVG with editable text, and each table as CSV.

# %% tags=["hide-input"]
logs = [name for name, form in patients.transform.items() if form == "log"]
straight = [name for name in patients.clinical if patients.transform.get(name) in ("log", "linear")]
blocks = [name for name in (patients.strata, patients.batch) if name]
follow_up = described.filter(like="Median follow-up", axis=0).iloc[0, 0]
page.methods(
    f"We studied {named(*patients.markers)} in {len(patients):,} patients, of whom {events:,} had "
    f"the event. Median follow-up, by the reverse Kaplan-Meier method, was {follow_up}"
    + (f" {text(patients.time_unit)}." if patients.time_unit and follow_up[0].isdigit() else "."),
    censor_at and f"Follow-up was censored at {statements.when(censor_at, patients.time_unit)}.",
    f"{'Each' if several else 'The'} marker entered a Cox model with Efron's rule for ties"
    + (f", stratified by {named(*blocks)}" if blocks else "")
    + (f", alone and then with {named(*patients.clinical)}." if patients.clinical else "."),
    has_competing and "Competing events were censored, so hazard ratios are cause-specific.",
    patients.batch and "Continuous markers were brought to the same mean and SD in each batch.",
    logs
    and f"We took logs of {named(*logs)}, with any zero at about half the least positive value.",
    shapes and "Continuous markers entered as straight lines, with hazard ratios per SD.",
    study.long_tailed
    and f"Because of extreme values, we judged {named(*study.long_tailed)} by normal scores.",
    study.knots
    and "Continuous clinical variables entered as restricted cubic splines of their normal "
    f"scores, with {study.knots} knots"
    + (f", except that {named(*straight)} entered linearly." if straight else "."),
    further
    and "A search for thresholds and interactions of the clinical variables that were associated "
    f"with both a marker and the outcome added these terms: {further}.",
    "Intervals are Wald's, and tests are likelihood-ratio tests"
    + (", corrected for the number of markers by Holm's method." if several else "."),
    f"Missing values were imputed {study.imputations} times, compatibly with a Cox model of all "
    "the variables. Estimates were pooled by Rubin's rules and tests by Meng and Rubin's (or by "
    "a pooled Wald test where that broke down), and complete cases were analysed too. "
    "Checks and subgroups used no imputed marker."
    if pooled
    else "No value was missing.",
    shapes and "We checked linearity with a restricted cubic spline of each continuous marker.",
    "We checked proportional hazards by Grambsch and Therneau's score test.",
    curve_figures
    and f"{curves} curves show groups at "
    + (f"given cut-offs for {named(*cuts)}, and otherwise at " if cuts else "")
    + "a marker's thirds or levels.",
    searches
    and "We searched the 10th to 90th percentiles for the cut-off with the largest score "
    "statistic, corrected its p-value by repeating the search on 999 simulated outcomes, and "
    "shrank its hazard ratio to agree with that p-value.",
    within and "Effects in subgroups were compared by likelihood-ratio tests of interaction.",
    evidence.p > 0
    and "Added value was tested by a score test of the markers' normal scores, against outcomes "
    "simulated without them.",
    len(gains)
    and f"The gain in prediction was measured by five-fold cross-validation ({repeats} "
    f"repeat{'s' * (repeats > 1)}) of penalised additive Cox models with and without the markers.",
    f"We used survmark {page.results.versions['survmark']}.",
)
topics = {
    "follow_up": "cohort",
    "characteristics": ["cohort", "distributions"],
    "sample_size": "detectable",
    "forms": "methods",
    "relation": "relation",
    "unadjusted": ["analyses", *curve_figures],
    "effects": "full-model" if patients.clinical or several else "hazard-ratios",
    "adjusted": "hazard-ratios" if patients.clinical else [],
    "checks": ["checks", "shapes", "early-and-late", "gains"],
}
page.checklist("REMARK", topics)
tables = ["flow", "cohort", "relation", "hazard-ratios", "analyses", "full-model", "checks"]
extras = ["early-and-late", "best-cut", "subgroups", "gains", "detectable"]
figures = ["distributions", "forest", "shapes", *curve_figures, *subgroup_figures]
page.manuscript([*tables, *extras, *figures])

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Shuffle the outcomes 20 times, and search for the first marker's best cut-off each time. How often
# is the uncorrected p-value below 0.05, and how often the corrected one?

# %% tags=["solution"]
rng, first = np.random.default_rng(seed), patients.markers[0]
alone = patients.select([first], [])
shuffles = [validation.best_cut(alone.permuted(rng), first, seed=k) for k in range(20)]
p_values = pd.DataFrame([{"Uncorrected": s.naive_p, "Corrected": s.p} for s in shuffles if s])
(p_values <= 0.05).sum().rename("Claims in 20 shuffles")

# %% [markdown] tags=["solution"]
# After shuffling, every claim is false, and a sound test makes one in 20 on average. The
# uncorrected p-value is the best of many tries, presented as if it were the only one.

# %% [markdown] tags=["exercise"]
# Delete 15% of all the values at random. Which gives the first marker the narrower interval:
# imputation, or complete cases?

# %% tags=["solution"]
lost = rng.random(patients.values.shape) < 0.15
with_gaps = patients.with_values(np.where(lost, np.nan, patients.values))
gappy = validation.MarkerStudy(with_gaps, seed=seed)
gappy.analyses.loc[gappy.terms(first)[0], ["patients", "hazard_ratio", "low", "high", "se"]]

# %% [markdown] tags=["solution"]
# Compare the standard errors. Complete cases lose a patient for a gap in any variable, while
# imputation loses only the values themselves.

# %% [markdown] tags=["exercise"]
# Many papers split a marker at its median. Do so for the first marker, and compare the adjusted
# p-value with that of the marker left whole.

# %% tags=["solution"]
values = patients.values[patients.variables.index(first)]
halves = np.where(np.isnan(values), np.nan, values > np.nanmedian(values))
both = patients.with_markers(["split at the median"], [halves])
for version in (first, "split at the median"):
    p = validation.MarkerStudy(both.select([version]), seed=seed).verdicts["p"].iloc[0]
    print(f"{version}: p = {p:.2g}")

# %% [markdown] tags=["solution"]
# For a normally distributed marker with a straight effect, the split keeps 2/π of the information,
# which is like losing 36% of the patients. One cohort can go either way, and choosing whichever
# version wins would be another search.
