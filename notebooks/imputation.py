# %% [markdown]
# # Choosing markers when values are missing
#
# Can a few proteins, measured in the tumour itself, say as much about a patient's prognosis as
# surgery on her lymph nodes? [Emerson et al. (2009)](https://doi.org/10.4137/cin.s911) measured 42
# proteins on tissue microarrays, and met the usual obstacle: cores fall off the slide or hold no
# tumour, so one value in five was missing. At that rate about one patient in 12,000 has all 42.
#
# They carried multiple imputation through every step: choosing markers, building a model and
# testing it on other patients. This chapter does the same. By its end you will be able to choose a
# panel from incomplete data, say how easily another could have been chosen, and test it fairly.
# The [primer on missing data](primer-missing-data.ipynb) explains imputation from the start, and
# the [next chapter](imputation-simulation.ipynb) tries the methods where the truth is known.

# %%
from functools import partial

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt
from scipy.stats import binomtest

from survmark import bayesian_selection, block_selection, pooled_cox, validate
from survmark.cohort import written_time
from survmark.plots import chain_traces, kaplan_meier, missingness_pattern
from survmark.publish import Page, text
from survmark.resampling import derive
from survmark.selection import blocks_panel, forward_selection
from survmark.studies import emerson
from survmark.validation import written_p

# %% tags=["parameters"]
# A bundled cohort's name, or the path of a table with one row a patient.
cohort: str = "emerson-public"
from survmark.publish.shared import *

# A column to set the markers against, such as positive nodes; it stays out of the baseline model.
comparator: str | None = None
# A second file, of validation patients, with the same columns and time unit.
validation_cohort: str | None = None
# The second file's markers, if they are not in marker_file too.
validation_marker_file: str | None = None
# Or a column that marks the split; bundled cohorts that have one call it "set".
split_column: str | None = None
# The value of split_column for training patients, unless it is "train", "discovery" or the like.
training_value: str | int | None = None
# With neither, the share of patients held out at random.
validation_share: PositiveFloat = 0.5
# Take logs of the markers, which must then be positive.
log: bool = False
# Standardise validation markers by their own mean and SD, for another assay or platform.
rescale_validation: bool = False
# Hide this share of the marker values at random, to see what gaps do.
masked: float = 0.0
# Random allocations of the markers to blocks.
allocations: PositiveInt = 1000
# The most markers in a block.
block_size: PositiveInt = 9
# Imputations of each block.
imputations: PositiveInt = 10
# Markers that go on to forward selection.
shortlist: PositiveInt = 15
# Markers in the panel.
size: PositiveInt = 4
# Imputations for forward selection, the final model and validation.
model_imputations: PositiveInt = 100
# Chains of the Bayesian rule.
chains: PositiveInt = 4
# Sweeps kept from each chain.
sweeps: PositiveInt = 500
# Subsamples on which each panel is chosen again.
repeats: PositiveInt = 20

# %% [markdown]
# ## The patients
#
# The split comes first. Nothing about the validation patients may steer the choice of markers.

# %% [markdown] tags=["example"]
# The study's Yale cohorts are not public. This page uses two small series that measured the same
# genes as mRNA, already logged. Other patients and another assay make this a test of the method,
# not a replication. Two more pages have few markers, but enough events to settle the validation:
# [Rotterdam tested in GBSG](imputation-rotterdam.ipynb), and [METABRIC](imputation-metabric.ipynb).
# With your own cohort, give a second file as `validation_cohort`, name a `split_column`, or let
# `validation_share` hold patients out at random.

# %%
page = Page(globals())
patients = emerson.enrolled(page.cohort(cohort, **page.keywords), comparator, masked, seed)
if validation_cohort and split_column:
    raise ValueError("Give either validation_cohort or split_column, not both.")
if validation_cohort:
    its_markers = {"marker_file": validation_marker_file or marker_file}
    second = page.cohort(validation_cohort, **page.keywords | its_markers)
    parts = patients, emerson.enrolled(second, comparator, masked, derive(seed, "second file"))
    how = "come from the second file"
elif split_column or cohort in ("emerson-public", "emerson-twin", "lymphoma"):
    parts = emerson.split_by_column(patients, split_column or "set", training_value)
    how = f"are marked by the column {text(split_column or 'set')}"
else:
    parts = emerson.split_at_random(patients, validation_share, seed)
    how = "were held out at random"
split = emerson.TwoCohorts(*parts, rescale=rescale_validation)
raw_training, raw_validation = split.training, split.validation


# %% tags=["hide-input"]
def listed(names):
    return ", ".join(text(name) for name in names) or "none"


page.patients(patients)
page.say(
    f"There are {len(raw_training):,} training patients ({raw_training.event.sum():,} events). "
    f"The {len(raw_validation):,} validation patients ({raw_validation.event.sum():,} events) "
    f"{how}. Clinical variables in every model: {listed(patients.clinical)}."
)
if not validation_cohort and (unplaced := len(patients) - sum(map(len, parts))):
    page.warn(f"{unplaced:,} patients have a blank in that column and are left out.")
if split.unseen:
    page.warn(
        f"No training patient has {listed(split.unseen)}, so no model can score it. Validation "
        f"patients left out for that reason: {len(parts[1]) - len(raw_validation):,}."
    )
if masked:
    page.warn(
        f"**These gaps are artificial:** {masked:.0%} of marker values were hidden at random."
    )
if (events := raw_validation.event.sum()) < 100:
    page.warn(
        f"With {events} validation events, only a large effect can be confirmed. "
        "A test that finds nothing is weak evidence that there is nothing."
    )
page.table(
    "cohorts",
    split.table(comparator),
    caption="The two sets of patients. Each hazard ratio is for one unit of one "
    "variable alone. Where the columns differ, a model may not carry from one to the other.",
)

# %% [markdown]
# The imputation model assumes normal values, so skewed markers need logs, as the study's
# did. Each marker is then standardised, so that its hazard ratio is for one standard deviation.

# %%
training = emerson.standardised(raw_training, log=log)
gaps = np.isnan(training.values)

# %% tags=["hide-input"]
page.say(
    f"The markers were {'logged and standardised' if log else 'standardised'}"
    f"{' within each batch' if training.batch else ''}. "
    f"In training, {gaps[len(training.clinical) :].mean():.0%} of their values are missing, and "
    f"{(~gaps.any(axis=0)).sum():,} of {len(training):,} patients have every variable."
)
if gaps.any():
    page.figure(
        "gaps",
        missingness_pattern(training, most=20),
        caption="Gaps among the training patients, for up to 20 variables with the most. Scattered "
        "gaps leave few complete patients; solid blocks point to a shared cause.",
    )

# %% [markdown]
# ## A shortlist from random blocks
#
# A normal model of the study's 42 markers has 945 means and covariances, too many for its 236
# patients. Its answer was never to look at more than a few markers at once:
#
# 1. Deal the markers at random into small blocks.
# 2. Impute each block several times, from its markers and the clinical variables, without the
#    outcome.
# 3. On each completed set, drop markers from the Cox model while AIC falls, and note the
#    $t$ statistic (coefficient over standard error) of those that stay.
# 4. Deal again and again, so that each marker is judged beside many different others.

# %% [markdown] tags=["example"]
# The study made 1,000 deals into five blocks and imputed each ten times: 50,000 stepwise searches,
# which took two hours. It limits an imputation to nine "variables" and makes blocks of eight or
# nine markers, so it does not say whether the clinical variables were counted, or imputed with
# them. We read the limit as nine markers, and add the clinical variables. It shortlists 15 markers,
# although its Table 1 stars only 13.

# %%
blocks = dict(allocations=allocations, block_size=block_size, seed=seed, n_jobs=n_jobs)
ranking = block_selection(training, imputations=imputations, **blocks)

# %% tags=["hide-input"]
searched = -(-len(ranking.table) // block_size)
page.say(
    f"This run makes {allocations:,} deals into {searched} blocks of at most {block_size} markers."
    if searched > 1
    else f"All {len(ranking.table)} markers fit in one block, so every deal is the same."
)
page.figure(
    "ranking",
    ranking.plot(shortlist),
    caption="The best markers, ranked by mean $t$ with zero when dropped. Those above the dashed "
    "line, or all if there is none, are shortlisted. Dotted lines mark $t = \\pm 2$.",
)

# %% [markdown] tags=["example"]
# ### One deal by hand
#
# The package runs the searches in compiled code, which skips the fits that cannot win. Here is one
# deal written plainly, on this book's training series. It gives the same mean $t$ for every marker.

# %% tags=["example"]
from survmark import fit_cox, load_cohort
from survmark.cohort.simulate import mask
from survmark.imputation import impute_normal
from survmark.resampling import generator

unmasked, _ = emerson.split_by_column(load_cohort("emerson-public"), "set")
gappy = mask(unmasked, 0.2, seed=0)


def fit(completed, names):
    return fit_cox(completed.select(markers=names))


def backward(completed, kept):
    while kept:
        smaller = [[name for name in kept if name != dropped] for dropped in kept]
        best = max(smaller, key=lambda names: fit(completed, names).loglik)
        if fit(completed, kept).loglik - fit(completed, best).loglik >= 1:  # AIC would not fall
            break
        kept = best
    return fit(completed, kept)


block_of = generator(0, "blocks", 0).permutation(len(gappy.markers)) % 5  # step 1
draws, mean_t = generator(0, "block imputations", 0), pd.Series(0.0, gappy.markers)
for number in range(5):
    block = gappy.select(markers=list(mean_t.index[block_of == number]))
    for values in impute_normal(block.values, 0.0, 10, 5, draws):  # step 2: ten, five steps apart
        last = backward(block.with_values(values), block.markers)  # step 3
        kept = list(last.cohort.markers)
        mean_t[kept] += (last.coef / last.se)[kept] / 10

compiled = block_selection(gappy, allocations=1, seed=0).table["mean_t_zero"]
assert np.allclose(mean_t[compiled.index], compiled, atol=1e-5)
pd.DataFrame({"By hand": mean_t[compiled.index], "Compiled": compiled}).head(5)

# %% [markdown]
# The paper's text averages $t$ over the fits that retained the marker. AIC retains a marker only
# when $|t|$ is above about 1.4, so that average is large even for one that is hardly ever kept.
# Counting a dropped marker as zero joins strength and frequency in one number, and it is the one
# used here. Neither is a test: both ignore the search that produced them.
#
# Would the simplest course, leaving out each block's incomplete patients, have chosen the same?

# %%
deletion = block_selection(training, missing="deletion", **blocks)
shortlisted = ranking.top(shortlist)
overlooked = [marker for marker in shortlisted if marker not in deletion.top(shortlist)]

# %% tags=["hide-input"]
names = {
    "retained": "Share retained",
    "mean_t_retained": "Mean t when retained",
    "mean_t_zero": "Mean t, 0 when dropped",
}
ranks = pd.Series(np.arange(len(deletion.table)) + 1, deletion.table.index)
page.table(
    "ranking",
    ranking.table[list(names)]
    .rename(columns=names)
    .assign(**{"Rank under deletion": ranks})
    .rename_axis("Marker"),
    caption=f"The shortlist, from {allocations:,} allocations, and where casewise deletion in the "
    "same blocks ranks each marker.",
    digits=2,
    rows=shortlist,
)
page.say(
    f"Casewise deletion agrees on {len(shortlisted) - len(overlooked)} of the {len(shortlisted)} "
    "shortlisted markers."
    + (f" It would have left out {listed(overlooked)}." if overlooked else "")
)
for handling, table in (("imputation", ranking.table), ("deletion", deletion.table)):
    if (failed := (table["sat_out"] + table["unbounded"])).max() > 0.05:
        page.warn(
            f"Under {handling}, a marker could not be estimated in {failed.mean():.1%} of its fits "
            f"on average, and {text(failed.idxmax())} in {failed.max():.0%}: it was constant, "
            "copied others, or separated the events. Such a fit counts as $t = 0$."
        )
best = ranking.table.head(5)
page.record("mean t", best["mean_t_zero"], error=best["mean_t_se"].fillna(0))

# %% [markdown]
# ## From shortlist to panel
#
# Markers that rank high may all say the same thing. So the panel is built one marker at a time,
# each step taking the one that adds most to the log-likelihood, averaged over imputations of
# the shortlist. A marker that repeats an earlier one adds little and is passed over.

# %%
forward = forward_selection(
    training.select(markers=shortlisted),
    size=size,
    imputations=model_imputations,
    comparator=comparator,
    seed=seed,
)
panel = forward.panel
if not panel:
    raise ValueError("Every marker is constant in training, or copies a clinical variable.")

# %% tags=["hide-input"]
names = {"variables": "Variables", "r2": "Gain in R²", "r2_sd": "SD of R² gain"}
names |= {"loglik": "Gain in log-likelihood", "loglik_sd": "SD of log-likelihood gain"}
page.table(
    "forward selection",
    forward.table.rename(columns=names).rename_axis("Model"),
    caption="Gains on the baseline clinical model in training: mean and SD "
    "over imputations. The markers were chosen to make these large, so they flatter the panel.",
)
page.say(f"The panel is **{listed(panel)}**.")
if forward.runner_up:
    page.say(
        f"The next marker, {text(forward.runner_up)}, would have added "
        f"{forward.runner_up_gain:.1f} to the log-likelihood. AIC asks for more than 1, which "
        "the best of many useless markers often manages."
    )
page.record("panel", list(panel))

# %% [markdown]
# ## The model
#
# Imputing without the outcome fills the gaps with values that are unrelated to survival, given the
# rest, and so pulls every coefficient towards zero. For the final model the gaps are therefore
# drawn to suit the Cox model itself
# ([Bartlett et al. 2015](https://doi.org/10.1177/0962280214521348)), and the fits are pooled by
# Rubin's rules. The saved model fills a new patient's gaps from their other values.

# %%
fitting = dict(imputations=max(model_imputations, 2), seed=seed)
model = emerson.imputed_model(training, panel, **fitting)

# %% tags=["hide-input"]
page.model(model)
try:
    pooled = pooled_cox(training.select(markers=panel), **fitting)
    as_published = pooled_cox(training.select(markers=panel), form="no-outcome", **fitting)
except ValueError as problem:
    pooled = None
    page.warn(f"The saved model needed a penalty or lost a term. {text(problem)}")
names = {"hazard_ratio": "Hazard ratio", "low": "Lower 95%", "high": "Upper 95%"}
names |= {"missing_information": "Missing information"}
if pooled:
    page.table(
        "hazard ratios",
        pooled.table()[list(names)]
        .rename(columns=names)
        .assign(**{"Imputed without the outcome": np.exp(as_published.coef)})
        .rename_axis("Term"),
        caption="Pooled hazard ratios in training, per SD of a marker and per unit of a clinical "
        "variable, beside those from the published form of imputation. The intervals allow for the "
        "gaps but not for selection, so the markers' ratios tend to be too far from 1.",
        digits=2,
    )
    if (per_term := training.event.sum() / len(pooled.coef)) < 10:
        page.warn(
            f"There are only {per_term:.1f} training events for each coefficient, not counting the "
            "markers that were tried and dropped. Expect the model to be overfitted."
        )
    page.record("coefficients", pooled.coef, error=pooled.estimates.sem())
incomplete = [marker for marker in panel if training.column(marker).hasnans][:6]
if pooled and incomplete:
    page.figure(
        "imputed values",
        pooled.imputations.plot(incomplete),
        caption="Observed and imputed values. Look for impossible values, or for a skew that only "
        "the observed ones have, which calls for `log`.",
    )
    page.figure(
        "imputation chain",
        chain_traces(pooled.imputations.trace.iloc[:, :2]),
        caption="The chain that drew the imputations, for the variable with most gaps. After the "
        "shaded warm-up it should look like level noise.",
    )

# %% [markdown]
# ## Validation
#
# The study imputed both cohorts 100 times, fitted each model to a training copy, and with those
# coefficients frozen computed its log-likelihood on a validation copy. The cohorts are imputed
# apart, and validation outcomes never help to fill a gap: a value imputed from a patient's outcome
# would go on to "predict" it.

# %%
validation = split.validate(training, panel, comparator=comparator, **fitting)

# %% tags=["hide-input"]
page.figure(
    "validation",
    validation.plot(),
    caption="Gains on the baseline model in validation: a point for each "
    "imputed pair, and a bar at the median. The spread shows what the gaps leave unknown, not "
    "sampling error. Below zero, a model does worse than the baseline.",
)

# %% [markdown]
# The paper doubles the median gain and reads it as a chi-square. That distribution belongs to
# coefficients *fitted* to the same patients, which can only improve the likelihood. Frozen ones
# usually worsen it unless the markers are strong, so the published test almost never rejects a
# true null and misses many real effects.
#
# The default test asks the question directly. The frozen marker coefficients give each validation
# patient one score, with gaps filled by their expected values. Is that score's coefficient, its
# *slope*, above zero in a Cox model whose other terms are refitted? A marker that merely follows a
# clinical variable looks useful if that variable is badly modelled, so the test uses the clinical
# model of `added_value`: a curve for each measurement, in the patients who have them all. It also
# gains any threshold or interaction that the score and the outcome both follow.

# %% tags=["hide-input"]
page.table(
    "tests",
    validation.table(),
    caption="Does each addition help in validation? The default test is one-sided. A slope of 1 "
    "means that the addition is as strong as in training, and 0 that it is useless. Intervals "
    "are 95% and two-sided, so one may just include 0 when $p < 0.05$.",
)
page.table(
    "validated models",
    validation.performance(),
    caption="The frozen models in validation. A calibration slope below 1 means that predicted "
    "risks are too extreme, the usual price of choosing markers on few events.",
)
tests, main = validation.tests, validation.tests.loc["Markers", "Baseline"]
evidence = "too little evidence to say"
if main["p"] < 0.05:
    evidence = "clear evidence" if main["p"] < 0.01 else "some evidence"
page.say(
    f"The validation patients give **{evidence} that the panel adds to the baseline model** "
    f"({written_p(main['p'])})."
    + ("" if main["p"] < 0.05 else " That does not show that it adds nothing.")
    + f" Frozen, it changes C by {main['c_gain']:+.3f}."
)
if rescaled := split.rescaled.sum():
    page.say(
        f"The markers of {rescaled:,} validation patients were standardised by their own "
        f"{'batch' if patients.batch else 'cohort'}'s mean and SD, without reading any outcome."
    )
if any(test.p < 0.05 and test.c_gain.value < 0 for test in tests.itertuples()):
    page.say(
        "An addition can pass the test and still lower C. Its score then points the right way, but "
        "the frozen model gives it too much weight, and would need shrinking before use."
    )
page.record("validation p", main["p"], error=0.1 * min(main["p"], 1 - main["p"]) + 1e-4)
page.record("validation C", validation.models["c_index"].map(lambda c: c.value), error=0.002)

# %% [markdown]
# The study stopped at ranking. A model that is to be used must also get absolute risks right, and
# [validating it](validate.ipynb) measures both.

# %%
frozen = split.frozen(model)
try:
    checked = validate(frozen, raw_validation, at=predict_at, seed=seed)
except ValueError as problem:
    checked = None
    page.warn(f"The saved model cannot be measured in these patients. {text(problem)}")

# %% tags=["hide-input"]
if checked:
    when = text(written_time(checked.at, checked.time_unit))
    caption = f"The saved model in the validation patients, with follow-up stopped at {when}."
    page.table("measures", checked.table.drop(columns="se"), caption=caption)
    for note in checked.notes:
        page.warn(text(note))
    page.record("measures", checked.table["value"])
page.figure(
    "risk groups",
    kaplan_meier(raw_validation.outcome.unstratified(), frozen.risk_group(raw_validation)),
    caption="Validation patients, in the risk groups that the saved model learnt in training. Its "
    "score includes any clinical variables, so a gap between the curves is not the markers' alone.",
)

# %% [markdown]
# ## A Bayesian rule
#
# Random blocks have a blind spot. A marker that only correlates with a real one looks real in
# every block that lacks the real one. Judging all markers together removes
# it. One sampler alternates between redrawing the gaps to suit the current Cox model and proposing
# to add, drop or swap a marker. The share of its time that a marker spends in the model is its
# *probability of inclusion*, and the panel is the markers above one half. The rule chooses its own
# size, and may choose none.

# %%
bayesian = bayesian_selection(training, chains=chains, sweeps=sweeps, seed=seed, n_jobs=n_jobs)

# %% tags=["hide-input"]
page.figure(
    "inclusion",
    bayesian.plot(),
    caption="The likeliest markers. Chains start from different panels, so their points should "
    "lie close together.",
)
page.figure(
    "chains",
    chain_traces(bayesian.trace),
    caption="The chains' paths. After the shaded warm-up they should overlap and show no trend.",
)
if not bayesian.converged:
    page.warn(f"The chains disagree (R-hat {bayesian.r_hat:.2f}). Raise `sweeps` and run again.")
else:
    page.say(f"The chains agree: the worst R-hat is {bayesian.r_hat:.2f}, against a limit of 1.1.")
if bayesian.panel:
    page.say(
        f"The Bayesian panel is **{listed(bayesian.panel)}**, and the probability that it is "
        f"exactly right is {bayesian.panel_share:.1%}."
    )
    try:
        rival = split.validate(training, bayesian.panel, **fitting).tests.iloc[0]
        page.say(
            f"In validation it changes C by {rival.c_gain.value:+.3f} ({written_p(rival.p)}). "
            "Decide which panel is yours before you look: taking the better is selection again."
        )
    except ValueError as problem:
        page.warn(f"This panel cannot be validated. {text(problem)}")
else:
    page.say(
        "**The Bayesian rule chooses no marker.** The likeliest is "
        f"{text(bayesian.inclusion.index[0])}, at {bayesian.inclusion.iloc[0]:.0%}. Correlated "
        "markers share their probability, so none may stand out although some matter."
    )
if training.truth is not None:
    true = [marker for marker in training.markers if training.truth.get(marker, 0)]
    page.say(
        f"The true markers of this simulated cohort are {listed(true)}. The published rule's panel "
        f"holds {len(set(true) & set(panel))} of them and the Bayesian panel "
        f"{len(set(true) & set(bayesian.panel))}."
    )
likeliest = bayesian.table.head(5)
page.record("inclusion", likeliest["inclusion"], error=likeliest["mc_error"])

# %% [markdown]
# ## How stable is each panel?
#
# A rule that must return a set number of names does so, whatever the evidence. To see how much to
# read into them, leave out a random fifth of the training patients and choose again.

# %%
light = dict(allocations=min(allocations, 20), imputations=imputations)
rules = {
    "Published rule": partial(
        blocks_panel, block_size=block_size, shortlist=shortlist, size=size, **light
    ),
    "Bayesian rule": partial(emerson.bayesian_panel, chains=2, sweeps=sweeps),
}
stability = None
if training.event.sum() >= 10:
    resampled = dict(log=log, repeats=repeats, seed=seed, n_jobs=n_jobs)
    stability = emerson.panel_stability(raw_training, rules, **resampled)

# %% tags=["hide-input"]
if stability:
    published_rule, other_rule = stability.panels.values()
    page.figure(
        "stability",
        stability.plot(),
        caption=f"The markers chosen most often on {len(other_rule)} subsamples, with lighter "
        f"settings: {light['allocations']} allocations and {imputations} imputations, or two "
        "chains.",
    )
    page.table(
        "stability",
        stability.table,
        caption="Overlap is the share of two panels' markers that both hold, averaged over the "
        "pairs that hold any. Subsamples share most of their patients, so a new cohort would agree "
        "less. C is that of the whole model, in the fifth that was left out.",
        digits=2,
    )
    page.say(
        f"The published rule chose its own panel again on {published_rule.count(frozenset(panel))} "
        f"of {len(other_rule)} subsamples, and the Bayesian rule repeated its answer on "
        f"{other_rule.count(frozenset(bayesian.panel))}."
    )
    page.record("different panels", stability.table["Different panels"])
    page.record("held-out C", stability.c_index)
else:
    page.warn("There are too few training events to choose again on subsamples.")

# %% [markdown] tags=["example"]
# ## Gaps that are real
#
# Values hidden at random are the easy case. In the bundled `hepatoCellular` cohort of liver cancer,
# the counts of immune cells were made for only some of the patients. Here three such counts and
# one fully measured marker join the clinical variables. Counts can be zero, so they enter as
# standardised $\log(1 + x)$.

# %% tags=["example"]
from survmark.imputation import FORMS
from survmark.model import Log, prepared
from survmark.studies import ratio_cells

liver = load_cohort("hepatoCellular", markers=["CXCL17T", "CD4T", "CD8T", "CD68T"])
liver = emerson.standardised(prepared(liver, [Log(columns=liver.markers, offset=1)]))
fits = {
    "Complete cases": pooled_cox(liver.complete_cases()).table(),
    FORMS["no-outcome"]: pooled_cox(liver, form="no-outcome", imputations=60, seed=seed).table(),
    FORMS["cox"]: (liver_fit := pooled_cox(liver, imputations=60, seed=seed)).table(),
}

# %% tags=["example", "hide-input"]
page.table(
    "liver",
    pd.DataFrame(
        {name: ratio_cells(fit) for name, fit in fits.items()},
        liver_fit.coef.index.rename("Term"),
    ).assign(**{"Missing information": liver_fit.missing_information}),
    caption="Hazard ratios for death in `hepatoCellular`, with 95% intervals.",
    digits=2,
)
whole = ~np.isnan(liver.values).any(axis=0)
narrowing = liver_fit.se / fits["Complete cases"]["se"]
counted, died = narrowing[["CD4T", "CD8T", "CD68T"]].mean(), liver.event
page.say(
    f"Only {whole.sum()} of the {len(liver)} patients are complete. Imputation brings back the "
    f"others' measured values: the standard error of CXCL17T is {narrowing['CXCL17T']:.0%} of its "
    f"complete-case size, against {counted:.0%} for the counts, "
    f"about which those patients say little. Of the complete patients {died[whole].mean():.0%} "
    f"died, and of the others {died[~whole].mean():.0%}. Imputation assumes that what was "
    "recorded explains who was counted, and no test on these data can confirm that."
)

# %% [markdown]
# ## Published against found
#
# Every comparison includes the clinical variables. *Information* is the default test's slope, and
# *prediction* is the frozen model's C. A claim is listed only if this run has the variables for it.


# %% tags=["hide-input"]
def claim_of(test, measure, name, claim, published, note=""):
    found = test[measure]
    shown = dict(measure="Slope", spec=".2f") if measure == "slope" else dict(measure="C")
    page.claim(name, claim=claim, published=published, found=found, at_least=0, note=note, **shown)


claim_of(main, "slope", "markers add", "The panel carries information in new patients", "p = 0.028")
claim_of(main, "c_gain", "markers predict", "The frozen panel improves prediction", "Figure 3")
if "node" in (comparator or "").lower():
    beyond = tests.loc["Combined", "Comparator"]
    claim = "The panel carries information beyond the lymph nodes"
    claim_of(beyond, "slope", "markers add to nodes", claim, "p = 0.043")
    claim = "The frozen panel improves on the nodes' prediction"
    claim_of(beyond, "c_gain", "markers improve nodes", claim, "Figure 3")
    claim = "Nodes improve prediction"
    claim_of(tests.loc["Comparator", "Baseline"], "c_gain", "nodes add", claim, "p < 0.001")
    claim = "Nodes improve on the panel's prediction"
    claim_of(tests.loc["Combined", "Markers"], "c_gain", "nodes add to markers", claim, "p < 0.001")
    page.claim(
        "as good as nodes",
        claim="The panel predicts about as well as nodes",
        published="Similar gains",
        found=validation.against_comparator,
        at_least=-0.02,
        measure="C",
    )
THEIRS = ("COX6C", "GATA3", "ESR1", "NAT1")
if set(THEIRS) <= set(ranking.table.index) & set(raw_validation.markers) and not training.simulated:
    claim = "COX6C, GATA3, ESR1 and NAT1 carry information"
    note = f"This run's own panel holds {len(set(THEIRS) & set(panel))} of them"
    theirs = split.validate(training, THEIRS, **fitting).tests.iloc[0]
    claim_of(theirs, "slope", "their panel", claim, "p = 0.028", note)
if gaps.any() and len(shortlisted) < len(ranking.table):
    lost = len(set(panel) & set(overlooked))
    page.claim(
        "deletion overlooks",
        claim="Casewise deletion would have overlooked markers of the panel",
        published="50% (2 of 4)",
        found=(lost / len(panel), *binomtest(lost, len(panel)).proportion_ci(method="wilson")),
        gain=0.5,
        spec=".0%",
        note=f"{lost} of {len(panel)}",
    )
page.claims()

# %% [markdown]
# ## What to do differently today
#
# - **Impute with the outcome to estimate, and without it to validate.** The first removes the pull
#   towards zero; the second keeps the test honest.
# - **Judge markers together.** A ridge prior lets one imputation model hold them all, so blocks are
#   no longer needed.
# - **Test the frozen score with the clinical terms refitted,** and report its slope and the gain in
#   C with intervals.
# - **Publish the stability with the panel.** A score can validate even when the names in it are
#   largely chance.

# %% [markdown] tags=["example"]
# ## On the whole of METABRIC
#
# The full study, which you can
# [download from cBioPortal](https://www.cbioportal.org/study/summary?id=brca_metabric), has
# genome-wide expression, the cause of death, and the Nottingham Prognostic Index (NPI), which
# includes the nodes. In its folder, run:
#
# ```text
# cat > emerson.yml <<'END'
# cohort: data_clinical_patient.txt
# marker_file: data_mrna_illumina_microarray.txt
# id: PATIENT_ID
# time: OS_MONTHS
# time_unit: months
# event: VITAL_STATUS
# event_value: Died of Disease
# censored: [Living, Died of Other Causes]
# markers: [BCL2, ESR1, GATA3, ERBB2, MYC]
# clinical: [AGE_AT_DIAGNOSIS]
# comparator: NPI
# masked: 0.2
# END
# survmark run imputation -f emerson.yml -p n_jobs -1 --out emerson
# ```
#
# We tried this on cBioPortal's patient table with the expression of these five genes. Add the rest
# of `survmark.datasets.panels.EMERSON_MARKERS`, and use the name that the expression file has in
# your download.
#
# ## The paper's tables and figures
#
# - **Table 1** lists antibodies, which is laboratory work. The markers that it stars are the
#   shortlist: *A shortlist from random blocks*, which also tries casewise deletion.
# - **Figure 1**, the scheme of selection: the steps of that section, and *One deal by hand*.
# - **Table 2**, the two cohorts: *The patients*.
# - **Table 3**, the gains in training: *From shortlist to panel*. The study also consulted its
#   doctors on the final four, which no program can repeat.
# - **Figure 2**, the scheme of validation, and **Figure 3**, its results: *Validation*.
# - **Table 4**, the simulation: the [next chapter](imputation-simulation.ipynb).

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun with `seed` set to 1, 2, 3, and so on. The patients are the same each time; only the
# hidden values and the imputations change. How many different panels do you get, and what does
# that say about reading biology into one of them?

# %% tags=["solution"]
panels = [blocks_panel(mask(unmasked, 0.2, seed=k), k, allocations=20) for k in range(10)]
different = len({frozenset(chosen) for chosen in panels})
assert different > 3
print(f"{different} different panels from ten masks")
pd.DataFrame(panels, columns=["First", "Second", "Third", "Fourth"]).rename_axis(columns="Seed")

# %% [markdown] tags=["solution"]
# This shortcut repeats only the selection, with 20 allocations. When losing a different fifth of
# the values changes the panel, the data do not single out those genes. At most they point to a
# group of correlated genes, any of which can stand for the rest.

# %% [markdown] tags=["exercise"]
# Shuffle the training outcomes ten times, so that no marker can matter, and choose again.
# How many pass $|t| > 2$ by each kind of mean? What does forward selection report?

# %% tags=["solution"]
shuffles = []
for k in range(10):
    noise = training.permuted(np.random.default_rng(k))
    chance = block_selection(noise, allocations=10)
    built = forward_selection(noise.select(markers=chance.top(15)), imputations=10)
    shuffles.append(
        {
            "Pass when retained": len(chance.picks(2, by="mean_t_retained")),
            "Pass with 0 when dropped": len(chance.picks(2)),
            "Panel's gain in log-likelihood": built.table["loglik"].iloc[-1],
        }
    )
pd.DataFrame(shuffles).agg(["min", "mean", "max"])

# %% [markdown] tags=["solution"]
# Whatever passes is false, and the mean over retained fits can never pass fewer. Forward selection
# still returns four markers and a gain in fit. Set that gain beside the real one above: only an
# excess would be evidence, which is why the panel needs new patients.

# %% [markdown] tags=["exercise"]
# Rerun with `masked` set to 0.4. Before you do, work out how many training patients
# casewise deletion keeps in a block of eight markers. What happens to its fits?

# %% tags=["solution"]
for share in (0.2, 0.4):
    table = block_selection(mask(unmasked, share, seed=0), missing="deletion", allocations=50).table
    print(
        f"{share:.0%} hidden: about {len(unmasked) * (1 - share) ** 8:.0f} patients a block; "
        f"{(table['sat_out'] + table['unbounded']).mean():.0%} of marker estimates fail"
    )

# %% [markdown] tags=["solution"]
# A patient survives deletion with probability $(1 - m)^8$ when a share $m$ is missing: 17% at
# $m = 0.2$ and under 2% at 0.4. With few events for its coefficients, a model tends to order them
# perfectly; with none, it cannot be fitted at all.

# %% [markdown] tags=["exercise"]
# A colleague suggests imputing all the patients together in the Cox-compatible way, "since
# that is the unbiased one", and splitting them afterwards. Try it with the outcomes shuffled and
# half the values hidden. What C does the held-out half give, and what should it give?

# %% tags=["solution"]
from survmark import concordance
from survmark.imputation import impute

found = {"no-outcome": [], "cox": []}
for k in range(40):
    shuffled = unmasked.select(markers=unmasked.markers[:6], clinical=[])
    shuffled = mask(shuffled.permuted(np.random.default_rng(k)), 0.5, seed=k)
    for form, scores in found.items():
        completed = impute(shuffled, form=form, imputations=1, seed=k)[0]
        first, second = emerson.split_at_random(completed, 0.5, k)
        score = fit_cox(first, strict=False).predict(second.frame)
        scores.append(concordance(second.time, second.event, score))
held_out_c = pd.DataFrame(found).agg(["mean", "sem"]).set_axis(["C", "SE"])
honest, leaky = (held_out_c.loc["C"] - 0.5) / held_out_c.loc["SE"]
assert abs(honest) < 3 and leaky > 2
held_out_c.rename(columns=FORMS)

# %% [markdown] tags=["solution"]
# The outcomes are noise, so an honest C is 0.5. Imputing everyone together with their outcomes
# writes the same chance association into both halves: the first half learns it and the second
# appears to confirm it. Unbiased estimation and honest validation need different imputations.
