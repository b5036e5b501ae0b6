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

from survmark.cohort.simulate import mask
from survmark.datasets.bundled import load_cohort
from survmark.imputation.multiple import FORMS
from survmark.metrics.calibration import observed_over_expected
from survmark.model.pooled import pooled_cox
from survmark.model.step import prepared
from survmark.plots.survival import kaplan_meier
from survmark.plots.theme import readable
from survmark.publish.page import Page, text
from survmark.publish.primer import written_p
from survmark.resampling.seeds import derive
from survmark.selection.bayesian.inclusion import bayesian_selection
from survmark.selection.blocks.forward import forward_selection, without_comparator
from survmark.selection.blocks.panel import blocks_panel, imputed_model, marker_scaling
from survmark.selection.blocks.ranking import block_selection
from survmark.studies.emerson.figures import block_ranking, panel_frequency, validation_gains
from survmark.studies.emerson.imputation_figures import (
    chain_traces,
    inclusion_by_chain,
    missingness_pattern,
    observed_against_imputed,
)
from survmark.studies.emerson.imputed_pairs import validate_panel
from survmark.studies.emerson.panel_stability import panel_stability
from survmark.studies.emerson.recovery import bayesian_rule
from survmark.studies.emerson.split import (
    require_separate,
    split_at_random,
    split_by_column,
    with_known_categories,
)
from survmark.studies.emerson.split_table import split_table

# %% tags=["parameters"]
# A bundled cohort's name, or the path of a table with one row a patient.
cohort: str = "emerson-public"
from survmark.publish.shared import *

# When to compare predicted with observed risk; by default, the median training event time.
predict_at: PositiveFloat | None = None
# A column to set the markers against, such as positive nodes; it stays out of the baseline model.
comparator: str | None = None
# A second file, of validation patients, with the same columns and time unit.
validation_cohort: str | None = None
# The second file's markers, if they are not in marker_file too.
validation_marker_file: str | None = None
# Or a column that marks the split; the study's two bundled cohorts bring their own.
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
# The study's Yale cohorts are not public. In their place the book uses two public series that
# measured the same genes as mRNA, already logged, and [a simulated twin](imputation-twin.ipynb) of
# the study's size. Other patients and another assay make this a test of the method, not a
# replication. With your own cohort, give a second file as `validation_cohort`, name a
# `split_column`, or let `validation_share` hold patients out at random.

# %% tags=["hide-input"]
page = Page(globals())
patients = mask(page.cohort(cohort, **page.keywords), masked, seed=seed)
patients = without_comparator(patients, comparator)

if validation_cohort and split_column:
    raise ValueError("Give either validation_cohort or split_column, not both.")
if validation_cohort:
    raw_training = patients
    its_markers = {"marker_file": validation_marker_file or marker_file}
    second = page.cohort(validation_cohort, **page.keywords | its_markers)
    raw_validation = mask(second, masked, seed=derive(seed, "second file"))
    require_separate(raw_training, raw_validation)
    how = "come from the second file"
elif split_column or cohort in ("emerson-public", "emerson-twin"):
    raw_training, raw_validation = split_by_column(patients, split_column or "set", training_value)
    how = f"are marked by the column {text(split_column or 'set')}"
else:
    raw_training, raw_validation = split_at_random(patients, validation_share, seed)
    how = "were held out at random"
raw_training, held_out = raw_training.observed_levels(), len(raw_validation)
raw_validation, unseen = with_known_categories(raw_validation, raw_training)


# %% tags=["hide-input"]
def listed(names):
    return ", ".join(text(name) for name in names) or "none"


page.say(
    f"There are {len(raw_training):,} training patients ({raw_training.event.sum():,} events). "
    f"The {len(raw_validation):,} validation patients ({raw_validation.event.sum():,} events) "
    f"{how}. Clinical variables in every model: {listed(patients.clinical)}."
)
if not validation_cohort and (unplaced := len(patients) - len(raw_training) - held_out):
    page.warn(f"{unplaced:,} patients have a blank in that column and are left out.")
if unseen:
    page.warn(
        f"No training patient has {listed(unseen)}, so no model can score it. Validation patients "
        f"left out for that reason: {held_out - len(raw_validation):,}."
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

# %%
page.table(
    "cohorts",
    split_table(raw_training, raw_validation, [*patients.clinical, *filter(None, [comparator])]),
    caption="The two cohorts (the paper's Table 2). Each hazard ratio is for one unit of one "
    "variable alone. Where the columns differ, a model may not carry from one to the other.",
)

# %% [markdown]
# Protein scores are skewed, and the imputation model assumes normal values, so the study took
# logs. Each marker is then standardised, so that its hazard ratio is for one standard deviation.

# %%
scaling = marker_scaling(raw_training, log=log)
training = prepared(raw_training, scaling)
gaps = np.isnan(training.values)

# %%
page.say(
    f"The markers were {'logged and standardised' if log else 'standardised, without logs'}. "
    f"In training, {gaps[len(training.clinical) :].mean():.0%} of their values are missing, and "
    f"{(~gaps.any(axis=0)).sum():,} of {len(training):,} patients have every variable."
)
if gaps.any():
    page.figure(
        "gaps",
        missingness_pattern(training, most=20),
        caption="Gaps among the training patients, for up to 20 variables with the most. Scattered "
        "gaps leave few complete patients; solid blocks point to a shared cause.",
        alt="A grid of variables by patients in which missing values are coloured.",
    )

# %% [markdown]
# ## A shortlist from random blocks
#
# A normal model of 42 markers has 945 means and covariances, too many for 236 patients. The study's
# answer was never to look at more than nine markers at once:
#
# 1. Deal the markers at random into blocks of at most nine.
# 2. Impute each block ten times, from its markers and the clinical variables, without the outcome.
# 3. On each completed set, drop markers from the Cox model while AIC falls, and note the
#    $t$ statistic (coefficient over standard error) of those that stay.
# 4. Repeat for 1,000 deals, so that each marker is judged beside many different others.
#
# That is 50,000 stepwise searches, which took the authors two hours.

# %%
blocks = dict(allocations=allocations, block_size=block_size, seed=seed, n_jobs=n_jobs)
ranking = block_selection(training, imputations=imputations, **blocks)
page.figure(
    "ranking",
    block_ranking(ranking, shortlist),
    caption="The best markers, ranked by mean $t$ with zero when dropped. Those above the dashed "
    "line, or all if there is none, are shortlisted. Dotted lines mark $t = \\pm 2$.",
    alt="For each marker, a bar for how often it was retained and two points for its mean t.",
)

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
# each step taking the one that adds most to the log-likelihood, averaged over 100 imputations of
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
    caption="Gains on the baseline clinical model in training (the paper's Table 3): mean and SD "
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
# Rubin's rules. The saved model fills a new patient's gaps from her own other values.

# %%
fitting = dict(imputations=max(model_imputations, 2), seed=seed)
model = imputed_model(training, panel, **fitting)
page.model(model)
try:
    pooled = pooled_cox(training.select(markers=panel), **fitting)
    as_published = pooled_cox(training.select(markers=panel), form="no-outcome", **fitting)
except ValueError as problem:
    pooled = None
    page.warn(f"The saved model needed a penalty or lost a term. {text(problem)}")

# %% tags=["hide-input"]
names = {"hazard_ratio": "Hazard ratio", "low": "Lower 95%", "high": "Upper 95%"}
names |= {"missing_information": "Missing information"}
if pooled:
    page.table(
        "hazard ratios",
        pooled.table()[list(names)]
        .rename(columns=names)
        .assign(**{"Imputed without the outcome": np.exp(as_published.coef)})
        .rename(index=readable)
        .rename_axis("Term"),
        caption="Pooled hazard ratios in training, per SD of a marker and per unit of a clinical "
        "variable, beside those from the published form of imputation. The intervals allow for the "
        "gaps but not for selection, so the markers' ratios are too far from 1.",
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
        observed_against_imputed(pooled.imputations, incomplete),
        caption="Observed and imputed values. Look for impossible values, or for a skew that only "
        "the observed ones have, which calls for `log`.",
        alt="Distributions of observed and of imputed values for the panel's markers.",
    )
    page.figure(
        "imputation chain",
        chain_traces(pooled.imputations.trace.iloc[:, :2]),
        caption="The chain that drew the imputations, for the variable with most gaps. After the "
        "shaded warm-up it should look like level noise.",
        alt="The mean imputed value and the coefficient of one variable at each step.",
    )

# %% [markdown]
# ## Validation
#
# The study imputed both cohorts 100 times, fitted each model to a training copy, and with those
# coefficients frozen computed its log-likelihood on a validation copy. The cohorts are imputed
# apart, and validation outcomes never help to fill a gap: a value imputed from a patient's outcome
# would go on to "predict" it.


# %%
def validated(chosen, against=None):
    tested = raw_validation.select(markers=chosen, clinical=training.clinical)
    reference = tested if rescale_validation else raw_training.select(markers=chosen)
    scaled = prepared(tested, marker_scaling(reference, log=log))
    return validate_panel(training, scaled, chosen, comparator=against, **fitting)


validation = validated(panel, comparator)
page.figure(
    "validation",
    validation_gains(validation, comparator),
    caption="Gains on the baseline model in validation (the paper's Figure 3): a point for each "
    "imputed pair, and a bar at the median. The spread shows what the gaps leave unknown, not "
    "sampling error. Below zero, a model does worse than the baseline.",
    alt="Points for each model's gain in log-likelihood and in R squared over the imputed pairs.",
)

# %% [markdown]
# The paper doubles the median gain and reads it as a chi-square. That distribution belongs to
# coefficients *fitted* to the same patients, which can only improve the likelihood. Frozen ones
# usually worsen it unless the markers are strong, so the published test almost never rejects a
# true null and misses many real effects.
#
# The default test asks the question directly. The frozen marker coefficients give each validation
# patient one score, with her gaps filled by their expected values. Is that score's coefficient,
# its *slope*, above zero in a Cox model whose other terms are refitted?


# %% tags=["hide-input"]
def with_limits(table, value, low, high, digits=2):
    return [
        "–" if np.isnan(row[0]) else "{:z.{d}f} ({:z.{d}f} to {:z.{d}f})".format(*row, d=digits)
        for row in table[[value, low, high]].to_numpy()
    ]


tests = validation.tests
name = readable(comparator)
additions = [("Markers", "Baseline"), (name, "Baseline"), ("Markers", name), (name, "Markers")]
shown = {
    "Published test": tests["published_p"].map(written_p).to_list(),
    "Default test": tests["p"].map(written_p).to_list(),
    "Slope": with_limits(tests, "slope", "slope_low", "slope_high"),
    "Gain in C": with_limits(tests, "c_gain", "c_gain_low", "c_gain_high", 3),
}
page.table(
    "tests",
    pd.DataFrame(additions[: len(tests)], columns=["Added", "To"]).assign(**shown),
    caption="Does each addition help in validation? The default test is one-sided. A slope of 1 "
    "means that the addition is as strong as in training, and 0 that it is useless. Intervals "
    "are 95% and two-sided, so one may just include 0 when $p < 0.05$.",
)
shown = {
    "Harrell's C": with_limits(validation.models, "c_index", "c_low", "c_high", 3),
    "Calibration slope": with_limits(validation.models, "slope", "slope_low", "slope_high"),
}
page.table(
    "validated models",
    pd.DataFrame(shown, validation.models.index.rename("Model")),
    caption="The frozen models in validation. A calibration slope below 1 means that predicted "
    "risks are too extreme, the usual price of choosing markers on few events.",
)

# %%
main = tests.loc["Markers", "Baseline"]
page.say(
    f"The validation patients give **{'' if main['p'] < 0.05 else 'no clear '}evidence that the "
    f"panel adds to the baseline model** ({written_p(main['p'])}). It changes C by "
    f"{main['c_gain']:+.3f}."
    + (" Their markers were standardised by their own mean and SD." if rescale_validation else "")
)
if ((tests["p"] < 0.05) & (tests["c_gain"] < 0)).any():
    page.say(
        "An addition can pass the test and still lower C. Its score then points the right way, but "
        "the frozen model gives it too much weight, and would need shrinking before use."
    )
page.record("validation p", main["p"], error=0.1 * min(main["p"], 1 - main["p"]) + 1e-4)
page.record("validation C", validation.models["c_index"], error=0.002)

# %%
frozen = model.calibrated_to(raw_validation) if rescale_validation else model
outcome = raw_validation.outcome.unstratified()
page.figure(
    "risk groups",
    kaplan_meier(outcome, frozen.risk_group(raw_validation)),
    caption="Validation patients, divided at the training median of the saved model's score. The "
    "score includes any clinical variables, so a gap between the curves is not the markers' alone.",
    alt="Survival curves of the low and high risk groups among the validation patients.",
)

# %% tags=["hide-input"]
at = predict_at or float(np.median(training.time[training.event == 1]))
risk = frozen.absolute_risk(raw_validation, at)
when = f"{at:.3g} {text(patients.time_unit)}" if patients.time_unit else f"time {at:.3g}"
if risk.isna().any():
    page.say(
        f"The model gives no absolute risk by {when} for {risk.isna().sum():,} of these patients: "
        "training followed nobody in their stratum for that long, or at all."
    )
else:
    try:
        ratio = observed_over_expected(outcome, risk, at)
        page.say(
            f"By {when} the model predicts a mean risk of {risk.mean():.0%}, ignoring competing "
            f"causes. Observed over predicted risk is {ratio:.2f}."
        )
    except ValueError as problem:
        page.warn(f"Predicted and observed risk cannot be compared. {text(problem)}")

# %% [markdown]
# ## A Bayesian rule
#
# Random blocks have a blind spot. A marker that only correlates with a real one looks real in
# every block that lacks the real one, which is most of them. Judging all markers together removes
# it. One sampler alternates between redrawing the gaps to suit the current Cox model and proposing
# to add, drop or swap a marker. The share of its time that a marker spends in the model is its
# *probability of inclusion*, and the panel is the markers above one half. The rule chooses its own
# size, and may choose none.

# %%
bayesian = bayesian_selection(training, chains=chains, sweeps=sweeps, seed=seed, n_jobs=n_jobs)
page.figure(
    "inclusion",
    inclusion_by_chain(bayesian),
    caption="The likeliest markers. Chains start from different panels, so their points should "
    "lie close together.",
    alt="Bars for each marker's probability of inclusion, with a point for each chain.",
)
page.figure(
    "chains",
    chain_traces(bayesian.trace),
    caption="The chains' paths. After the shaded warm-up they should overlap and show no trend.",
    alt="Model size and log-likelihood at each step of each chain.",
)

# %% tags=["hide-input"]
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
        rival = validated(bayesian.panel).tests.iloc[0]
        page.say(
            f"In validation it changes C by {rival['c_gain']:+.3f} ({written_p(rival['p'])}). "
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
# A rule that must return four names returns four names, whatever the evidence. To see how much to
# read into them, leave out a random fifth of the training patients and choose again.

# %%
light = dict(allocations=min(allocations, 20), imputations=imputations)
rules = {
    "Published rule": partial(
        blocks_panel, block_size=block_size, shortlist=shortlist, size=size, **light
    ),
    "Bayesian rule": bayesian_rule(chains=2, sweeps=sweeps).select,
}
stability = panel_stability(training, rules, repeats=repeats, seed=seed, n_jobs=n_jobs)
page.figure(
    "stability",
    panel_frequency(stability),
    caption=f"The markers chosen most often on {repeats} subsamples, with lighter settings: "
    f"{light['allocations']} allocations and {imputations} imputations, or two chains.",
    alt="Bars for the share of subsamples in which each rule chose each marker.",
)

# %% tags=["hide-input"]
names = {"distinct": "Different panels", "empty": "Empty panels", "size": "Mean size"}
page.table(
    "stability",
    stability.summary.rename(columns=names | {"overlap": "Overlap"}).rename_axis("Rule"),
    caption="Overlap is the share of two panels' markers that both hold, averaged over the pairs "
    "that hold any. Subsamples share most of their patients, so a new cohort would agree less.",
    digits=2,
)
page.say(
    f"The published rule chose its own panel again on "
    f"{stability.panels['Published rule'].count(frozenset(panel))} of {repeats} subsamples, and "
    "the Bayesian rule repeated its answer on "
    f"{stability.panels['Bayesian rule'].count(frozenset(bayesian.panel))}."
)

# %% [markdown] tags=["example"]
# ## Gaps that are real
#
# Values hidden at random are the easy case. In the bundled `hepatoCellular` cohort of liver cancer,
# the counts of immune cells were made for only some of the patients. Here three such counts and
# one fully measured marker join the clinical variables. Counts can be zero, so they enter as
# standardised $\log(1 + x)$.

# %% tags=["example"]
from survmark.model.steps import Log

liver = load_cohort("hepatoCellular", markers=["CXCL17T", "CD4T", "CD8T", "CD68T"])
liver = prepared(liver, [Log(columns=liver.markers, offset=1)])
liver = prepared(liver, marker_scaling(liver, log=False))
fits = {
    "Complete cases": pooled_cox(liver.complete_cases()).table(),
    FORMS["no-outcome"]: pooled_cox(liver, form="no-outcome", imputations=60, seed=seed).table(),
    FORMS["cox"]: (liver_fit := pooled_cox(liver, imputations=60, seed=seed)).table(),
}
page.table(
    "liver",
    pd.DataFrame(
        {name: with_limits(fit, "hazard_ratio", "low", "high") for name, fit in fits.items()},
        liver_fit.coef.index.rename("Term"),
    ).assign(**{"Missing information": liver_fit.missing_information}),
    caption="Hazard ratios for death in `hepatoCellular`, with 95% intervals.",
    digits=2,
)

# %% tags=["example", "hide-input"]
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

# %% tags=["hide-input"]
published = {
    ("Markers", "Baseline"): ("markers add", "The panel adds information", "p = 0.028"),
    ("Comparator", "Baseline"): ("nodes add", "Nodes add information", "p < 0.001"),
    ("Combined", "Comparator"): (
        "markers add to nodes",
        "The panel adds information to nodes",
        "p = 0.043",
    ),
    ("Combined", "Markers"): (
        "nodes add to markers",
        "Nodes add information to the panel",
        "p < 0.001",
    ),
}
for pair, test in tests.iterrows():
    name, claim, printed = published[pair]
    page.claim(
        name,
        claim=f"{claim} in validation",
        published=printed,
        found=f"{written_p(test['p'])}; C {test['c_gain']:+.3f}",
        verdict="holds"
        if test["p"] < 0.05
        else "does not hold"
        if test["slope"] <= 0
        else "unclear",
    )
if (lead := validation.against_comparator) is not None:
    page.claim(
        "as good as nodes",
        claim="The panel predicts as well as nodes (C at most 0.02 lower)",
        published="Similar gains",
        found=f"C {lead.value:+.3f} ({lead.low:+.3f} to {lead.high:+.3f})",
        verdict="holds"
        if lead.low > -0.02
        else "does not hold"
        if lead.high < -0.02
        else "unclear",
    )
if gaps.any() and len(shortlisted) < len(ranking.table):
    lost = len(set(panel) & set(overlooked))
    page.claim(
        "deletion overlooks",
        claim="Casewise deletion would have overlooked markers of the panel",
        published="2 of 4",
        found=f"{lost} of {len(panel)}",
        verdict="holds" if lost else "does not hold",
    )
if (theirs := {"COX6C", "GATA3", "ESR1", "NAT1"}) <= set(training.markers):
    shared = len(theirs & set(panel))
    page.claim(
        "same panel",
        claim="The best four markers are COX6C, GATA3, ESR1 and NAT1",
        published="4 of 4",
        found="Effects are simulated" if training.simulated else f"{shared} of 4",
        verdict="not testable"
        if training.simulated
        else {4: "holds", 0: "does not hold"}.get(shared, "unclear"),
    )
page.claims()
page.say(
    "Every comparison includes the clinical variables. A claim of added information holds if the "
    "default test gives $p < 0.05$, does not hold if the slope is zero or less, and is otherwise "
    "unclear."
    + (f" The column {text(comparator)} stands for the paper's nodes." if comparator else "")
)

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

# %% [markdown]
# ## Exercises

# %% [markdown] tags=["exercise"]
# Rerun with `seed` set to 1, 2, 3, and so on. The patients are the same each time; only the
# hidden values and the imputations change. How many different panels do you get, and what does
# that say about reading biology into one of them?

# %% tags=["solution"]
unmasked, _ = split_by_column(load_cohort("emerson-public"), "set")
panels = [blocks_panel(mask(unmasked, 0.2, seed=k), k, allocations=20) for k in range(10)]
print(f"{len({frozenset(chosen) for chosen in panels})} different panels from ten masks")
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
pd.DataFrame(shuffles).agg(["min", "mean", "max"]).round(1)

# %% [markdown] tags=["solution"]
# Whatever passes is false, and the mean over retained fits can never pass fewer. Forward selection
# still returns four markers and a gain in fit. Set that gain beside the real one above: only the
# excess is evidence, which is why the panel needs new patients.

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
# $m = 0.2$ and under 2% at 0.4. That leaves fewer events than coefficients, so a model either
# orders the few events perfectly or cannot be fitted at all.

# %% [markdown] tags=["exercise"]
# A colleague suggests imputing all the patients together in the Cox-compatible way, "since
# that is the unbiased one", and splitting them afterwards. Try it with the outcomes shuffled and
# half the values hidden. What C does the held-out half give, and what should it give?

# %% tags=["solution"]
from survmark.imputation.multiple import impute
from survmark.metrics.concordance import concordance
from survmark.model.cox import fit_cox

found = {"no-outcome": [], "cox": []}
for k in range(40):
    shuffled = unmasked.select(markers=unmasked.markers[:6], clinical=[])
    shuffled = mask(shuffled.permuted(np.random.default_rng(k)), 0.5, seed=k)
    for form, scores in found.items():
        completed = impute(shuffled, form=form, imputations=1, seed=k)[0]
        first, second = split_at_random(completed, 0.5, k)
        score = fit_cox(first, strict=False).predict(second.frame)
        scores.append(concordance(second.time, second.event, score))
pd.DataFrame(found).rename(columns=FORMS).agg(["mean", "sem"]).set_axis(["C", "SE"]).round(3)

# %% [markdown] tags=["solution"]
# The outcomes are noise, so an honest C is 0.5. Imputing everyone together with their outcomes
# writes the same chance association into both halves: the first half learns it and the second
# appears to confirm it. Unbiased estimation and honest validation need different imputations.
