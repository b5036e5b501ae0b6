# %% [markdown]
# # Missing data
#
# On a tissue microarray, some cores fall off the slide and others hold no tumour. If each of ten
# markers is lost independently for a fifth of the patients, only $0.8^{10} = 11\%$ have all ten.
# *Must we throw the other patients away, and if we fill the gaps, are we making up data?*
#
# After this chapter you will be able to
#
# - name three ways in which values go missing, and say what the data can tell you about which;
# - say when deleting patients is safe, and why filling each gap once is not;
# - pool multiple imputations by hand, and explain why the outcome belongs in the imputation;
# - put the whole primer to work on a published study.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# The share of the first marker's values to hide.
missing_share: Annotated[float, Field(ge=0.05, le=0.5)] = 0.4
# Completed copies of the real cohort.
imputations: Annotated[int, Field(ge=2)] = 20
# Simulated studies for each way of going missing.
replicates: Annotated[int, Field(ge=2)] = 40

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from scipy.special import stdtrit

from survmark import fit_cox, pooled_cox
from survmark.cohort import Spec
from survmark.cohort.simulate import mask, simulate
from survmark.imputation import impute, rubin
from survmark.model import fill_median, pool_fits
from survmark.plots import forest, spread_chart
from survmark.publish import Lesson, is_continuous, lifelines_table, rescaled, six_patients, text
from survmark.resampling import derive, generator, run_tasks
from survmark.validation import compare_groups, written_p

page = Lesson(globals())

# %% [markdown]
# ## Why is it missing?
#
# What you may do about a gap depends on why it is there
# ([Rubin 1976](https://doi.org/10.1093/biomet/63.3.581)).
#
# - **Missing completely at random (MCAR):** the chance of a gap depends on nothing in the study. A
#   slide was dropped.
# - **Missing at random (MAR):** it depends only on what was recorded. Small tumours leave too
#   little tissue, and we know their size.
# - **Missing not at random (MNAR):** it depends on the missing value itself, even given the rest.
#   Faint staining is recorded as a failed assay.
#
# "At random" is a misleading name: MAR gaps can be very systematic. Comparing patients with and
# without a gap can show that the gaps are not MCAR. Nothing in the data can tell MAR from MNAR,
# since that turns on the values that are missing. Ask the laboratory.
#
# There are three things to do. **Complete-case analysis** deletes patients with gaps. **Single
# imputation** fills each gap once, say with the median, and then forgets that it was a guess.
# **Multiple imputation** fills each gap several times with random, plausible values, analyses every
# completed copy, and lets their disagreement widen the interval. The imputed values are not
# findings. They are a way to use what *was* measured in those patients.
#
# ## By hand: Rubin's rules
#
# Suppose that F's marker is lost from our [six patients](primer-time-to-event.ipynb), and that
# three imputations draw low, high and low for it. Each copy gives a Cox coefficient and its
# variance.

# %%
copies = [six_patients().assign(marker=[1, 0, 1, 0, 1, guess]) for guess in (0, 1, 0)]
fits = [CoxPHFitter().fit(copy, "time", "event") for copy in copies]
estimates = np.array([fit.params_["marker"] for fit in fits])
variances = np.array([fit.standard_errors_["marker"] ** 2 for fit in fits])

# %% tags=["hide-input"]
page.table(
    "three-copies",
    pd.DataFrame(
        {
            "Copy": [1, 2, 3],
            "F's marker": ["low", "high", "low"],
            "β": estimates,
            "Variance": variances,
        }
    ),
    caption="One analysis of each completed copy.",
)

# %% [markdown]
# The pooled estimate is the mean of the $m$ coefficients. Its variance has two parts: the mean
# variance $W$ *within* a copy, and the variance $B$ *between* the copies' estimates.
#
# $$
# \text{total variance} = W + \left(1 + \frac{1}{m}\right) B.
# $$
#
# $W$ is the uncertainty that we would have with no gaps, $B$ is the price of the gaps, and $B/m$ is
# the price of stopping at $m$ copies. Pool log hazard ratios, and exponentiate afterwards.

# %%
within, between = variances.mean(), estimates.var(ddof=1)
total = within + (1 + 1 / 3) * between

library = rubin(estimates[:, None], variances[:, None], complete_df=2).iloc[0]
np.testing.assert_allclose([library.estimate, library.se**2], [estimates.mean(), total])

# %% tags=["hide-input"]
page.say(
    f"The estimate is {estimates.mean():.3f}, and its variance is ${within:.3f} + (4/3) "
    f"\\times {between:.3f} = {total:.3f}$, as survmark's `rubin` confirms. The gap accounts for "
    f"{1 - within / total:.0%} of it. That share, with a small correction, is called the "
    "**fraction of missing information**. Intervals use a $t$ distribution, since $B$ rests on "
    "few copies."
)
page.record("six_pooled", [estimates.mean(), total])

# %% [markdown]
# ## Real patients

# %% tags=["hide-input"]
patients = rescaled(page.small_model(page.open(cohort)))
target = next(iter(patients.markers), patients.variables[0])
patients = patients.select([target], [name for name in patients.variables if name != target])
horizon = page.horizon(patients)
by_stratum = "stratum" if patients.strata else None

# %% [markdown]
# We start from patients with no gaps, so that we know the answer, and hide some values of the first
# marker completely at random. Always begin by comparing the patients who have gaps with those who
# do not.

# %%
gappy = mask(patients, missing_share, seed=seed)
lacks = gappy.column(target).isna()
difference = compare_groups(gappy.outcome, lacks)

# %% tags=["hide-input"]
if not lacks.any():
    raise ValueError("In so small a cohort no value was hidden. Raise missing_share.")
risks = [
    1 - KaplanMeierFitter().fit(gappy.time[rows], gappy.event[rows]).predict(horizon)
    for rows in (lacks, ~lacks)
]
page.say(
    f"The marker is missing for {lacks.sum():,} of {len(gappy):,} patients. Their risk by "
    f"{page.when(horizon)} is {risks[0]:.0%}, against {risks[1]:.0%} "
    f"for the rest (log-rank {written_p(difference.p)}). Here any difference is chance. In a real "
    "study, a clear one would rule out MCAR and put deletion in doubt."
)

# %% [markdown]
# `impute` draws each missing value from what the patient's other variables *and her outcome* make
# plausible. The rest is an ordinary lifelines fit to each copy, and Rubin's rules.

# %%
completed = impute(gappy, imputations=imputations, seed=seed)

fits = [
    CoxPHFitter().fit(lifelines_table(copy), "time", "event", strata=by_stratum)
    for copy in completed
]
by_lifelines = rubin(
    [fit.params_ for fit in fits],
    [fit.standard_errors_**2 for fit in fits],
    complete_df=patients.event.sum() - len(fits[0].params_),
)
pooled = pool_fits(completed)  # the same, in one line

analyses = {
    "Before hiding": fit_cox(patients),
    "Complete cases": fit_cox(gappy.complete_cases(), strict=False),
    "Median": fit_cox(fill_median(gappy), strict=False),
    "Multiple, without outcome": pooled_cox(
        gappy, form="no-outcome", imputations=imputations, seed=seed
    ),
    "Multiple, with outcome": pooled,
}

# %% tags=["hide-input"]
column = pooled.coef.index[-1]
shown, values = fits[0].params_.index[-1], pd.Series(patients.design().x[-1])
step = values.std() if is_continuous(values) else 1
ratios = pd.DataFrame({name: fit.table().loc[column] for name, fit in analyses.items()}).T
page.figure(
    "hidden",
    forest(
        ratios[["hazard_ratio", "low", "high"]] ** step,
        xlabel=f"Hazard ratio for one {'unit' if step == 1 else 'standard deviation'} (95% CI)",
    ),
    caption=f"The effect of {text(shown)}, before and after hiding some of its values.",
)
errors = pd.DataFrame({name: fit.se for name, fit in analyses.items()})
errors = errors.div(errors.pop("Before hiding"), axis=0).set_axis(fits[0].params_.index)
page.table(
    "standard-errors",
    errors.rename_axis("Variable"),
    caption="Standard errors, as multiples of those before any value was hidden.",
    digits=2,
)
apart = np.abs((by_lifelines.estimate.to_numpy() - pooled.coef) / pooled.se).max()
page.say(
    "The loop over lifelines and `pool_fits` agree to within "
    f"{np.ceil(1000 * apart + 1e-9) / 1000:g} of a standard "
    f"error. The fraction of missing information for {text(shown)} is "
    f"{pooled.missing_information[column]:.0%}: imputation does not bring the lost values back."
    + (
        " Its gain is in the *other* variables, which were measured all along. On average, "
        f"deletion multiplies their standard errors by {errors.iloc[:-1, 0].mean():.2f}, and "
        f"multiple imputation by {errors.iloc[:-1, -1].mean():.2f}."
        if len(errors) > 1
        else ""
    )
)
page.record("pooled_coefficient", pooled.coef[column], error=pooled.estimates[column].sem())
page.record("complete_case_coefficient", analyses["Complete cases"].coef[column])

# %% [markdown]
# ## Where each method fails
#
# One cohort cannot separate bias from luck, so we simulate. Each study has 400 patients and two
# markers, correlated at 0.5, whose true log hazard ratios are both 0.7. The second is always
# measured. The first goes missing in one of four ways, and the chance of a gap rises with the rank
# of whatever drives it.

# %%
mechanisms = {
    "MCAR": lambda study, rng: rng.random(len(study)),
    "MAR: on the other marker": lambda study, rng: study.values[1],
    "MAR: on an early event": lambda study, rng: study.event / study.time,
    "MNAR: on its own value": lambda study, rng: -study.values[0],
}


def covers(fit):
    limit = stdtrit(fit.df["M1"], 0.975) if hasattr(fit, "df") else 1.96  # pooled fits use t
    return abs(fit.coef["M1"] - 0.7) < limit * fit.se["M1"]


def one_study(design, replicate):
    mechanism, share = design
    spec = Spec(patients=400, markers=2, effects={"M1": 0.7, "M2": 0.7}, correlation=0.5)
    key, rng = derive(seed, "study", replicate), generator(seed, "gaps", replicate)
    study = simulate(spec, seed=key)
    chance = 2 * share * pd.Series(mechanisms[mechanism](study, rng)).rank(pct=True)
    values = study.values.copy()
    values[0, rng.random(len(study)) < chance] = np.nan
    study = study.with_values(values)

    brief = {"imputations": 5, "steps": 3, "seed": key}  # enough for two markers
    multiple = pooled_cox(study, **brief)
    fits = {
        "Complete cases": fit_cox(study.complete_cases()),
        "Median": fit_cox(fill_median(study)),
        "One random imputation": fit_cox(multiple.imputations[0]),
        "Multiple, without outcome": pooled_cox(study, form="no-outcome", **brief),
        "Multiple, with outcome": multiple,
    }
    return [(mechanism, method, *fit.coef, covers(fit)) for method, fit in fits.items()]


def many_studies(mechanism, share=missing_share, count=replicates):
    rows = run_tasks(one_study, (mechanism, share), range(count), n_jobs=n_jobs, label=mechanism)
    columns = ["Mechanism", "Method", "M1", "M2", "covers"]
    return pd.DataFrame([row for study in rows for row in study], columns=columns)


found = pd.concat(map(many_studies, mechanisms))

# %% tags=["hide-input"]
panels = {
    mechanism: pd.DataFrame({m: r.M1.to_numpy() for m, r in rows.groupby("Method", sort=False)})
    for mechanism, rows in found.groupby("Mechanism", sort=False)
}
page.figure(
    "mechanisms",
    spread_chart(panels, "Log hazard ratio of the first marker", ("Truth", 0.7)),
    caption=f"Each dot is one of {replicates:,} simulated studies, with {missing_share:.0%} of the "
    "first marker missing.",
)
cells = found.groupby(["Mechanism", "Method"], sort=False)
means, noise = cells[["M1", "M2"]].mean(), cells[["M1", "M2"]].sem()
bias = (100 * (means / 0.7 - 1)).set_axis(["Bias, first", "Bias, second"], axis=1)
bias["Coverage"] = 100 * cells.covers.mean()
page.table(
    "bias",
    bias,
    caption="Each marker's bias, as a percentage of the true coefficient (standard error at most "
    f"{100 * noise.max().max() / 0.7:.1f}), and the percentage of the first marker's 95% intervals "
    "that hold the truth. Chance alone moves a true 95 by about "
    f"{100 * (0.95 * 0.05 / replicates) ** 0.5:.0f}.",
    digits=0,
)
mcar, mar, early, mnar = (bias.loc[name].T for name in mechanisms)
deleted, median, once, blind, proper = mcar.columns
honest = pd.concat([mcar, mar, early]).groupby(level=0).mean()


def both(world, method):
    return "{:+z.0f}% and {:+z.0f}%".format(*world[method].iloc[:2]).replace("-", "−")


page.say(
    "Each pair below is the bias of the first and the second marker.\n\n"
    "- **Deletion** wastes patients, but stays unbiased as long as the gaps have nothing to do "
    "with the *outcome*, given the model's variables. That holds even in our MNAR world "
    f"({both(mnar, deleted)}), but not when gaps follow early events ({both(early, deleted)}).\n"
    "- **The median** is wrong even under MCAR. The filled marker is only partly adjusted for, so "
    f"its neighbour, which had no gaps at all, takes the credit ({both(mcar, median)}).\n"
    "- **One random imputation** aims at the right value but takes its guesses for measurements. "
    f"Across the MCAR and MAR worlds its intervals hold the truth in {honest[once].Coverage:.0f}% "
    f"of studies, against {honest[proper].Coverage:.0f}% when five such copies are pooled.\n"
    "- **Imputing without the outcome** draws values that say nothing more about survival, and "
    f"mixing them in dilutes the first marker's effect ({both(mcar, blind)} under MCAR).\n"
    "- **Imputing with the outcome** is designed for MCAR and MAR, where its biases average "
    f"{both(honest, proper)}. Under MNAR it has no guarantee ({both(mnar, proper)} here)."
)
labels = [", ".join(cell) for cell in means.index]
page.record("first_marker", means.M1.set_axis(labels), error=noise.M1.set_axis(labels))

# %% [markdown]
# Using the outcome to fill a predictor feels like cheating, and leaving it out feels safe. It is
# the other way round: imputations must carry every relationship that the analysis will look for.
# [White and Royston (2009)](https://doi.org/10.1002/sim.3618) add the event and the Nelson-Aalen
# cumulative hazard as predictors. survmark's default goes further, and draws values in agreement
# with the Cox model itself
# ([Bartlett and colleagues 2015](https://doi.org/10.1177/0962280214521348)).
#
# That is for *estimating* a model. When you *test* one, the test patients' outcomes must stay out
# of their imputation, just as they would be unknown in the clinic.
#
# ## In the three studies
#
# - [Parisi and colleagues](nested-cv.ipynb) analyse the 509 complete cases among 638 patients. Ask
#   what the other 129 had in common.
# - [Emerson and colleagues](imputation.ipynb) build their method on multiple imputation, without
#   the outcome. [The simulation chapter](imputation-simulation.ipynb) measures what that does to
#   the choice of markers, and how often each method's intervals hold the truth.
#
# ## Seven questions for any prognostic study
#
# You now have what you need to read the three studies as a referee would.
#
# 1. What starts [the clock](primer-time-to-event.ipynb), what is the event, and why were patients
#    censored?
# 2. How many events are there, and how many patients hold up the end of
#    [each curve](primer-kaplan-meier.ipynb)?
# 3. Does the marker [add to](primer-cox.ipynb) what clinicians already know, and by how much?
# 4. Were proportional hazards, straight lines and competing causes
#    [checked](primer-checking.ipynb)?
# 5. Are the predictions [calibrated and useful](primer-judging.ipynb), as well as correctly ranked?
# 6. Which [choices saw the outcomes](primer-fooling-yourself.ipynb), and were the test patients
#    kept from all of them?
# 7. Who was left out for missing values, and what was assumed about the gaps?
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** Five imputations give log hazard ratios of 0.40, 0.55, 0.45, 0.60 and 0.50, each
# with a standard error of 0.20. Pool them. What would a single imputation have claimed?

# %% [markdown] tags=["solution"]
# The mean is 0.50, $W = 0.04$ and $B = 0.00625$. The total variance is
# $0.04 + 1.2 \times 0.00625 = 0.0475$, so the standard error is 0.218. Any one copy would have
# claimed 0.20, as if nothing had been missing.

# %% tags=["solution"]
answer = rubin([[0.40], [0.55], [0.45], [0.60], [0.50]], [[0.04]] * 5, complete_df=100)
np.testing.assert_allclose(answer["se"] ** 2, 0.0475)
print(answer[["estimate", "se"]].round(3).to_string(index=False))

# %% [markdown] tags=["exercise"]
# **Rerun with `missing_share = 0.1`.** Under MCAR, what happens to the dilution from imputing
# without the outcome? Can you guess a rule?

# %% tags=["solution"]
light = many_studies("MCAR", share=0.1, count=15).groupby("Method", sort=False).M1.mean()
relative = (light / light["Complete cases"]).rename_axis(None)
assert 0.8 < relative["Multiple, without outcome"] < 0.97
print(relative.round(2).to_string())

# %% [markdown] tags=["solution"]
# As a multiple of the unbiased complete-case estimate, the coefficient shrinks by roughly the share
# that was imputed, since that share of the values carries none of the marker's own signal. The
# fewer the gaps, the less the choice of method matters.

# %% [markdown] tags=["exercise"]
# **How many imputations?** Pool the real cohort with 3 imputations under eight different seeds,
# and then with 30. How far does the estimate move, compared with its standard error?

# %% tags=["solution"]
for count in (3, 30):
    runs = [pooled_cox(gappy, imputations=count, steps=3, seed=k).coef[column] for k in range(8)]
    print(f"{count} imputations: it varies by {np.std(runs, ddof=1) / pooled.se[column]:.2f} SE")

# %% [markdown] tags=["solution"]
# On average the wobble falls with the square root of the number of copies; eight seeds measure it
# only roughly.
# A conclusion should not depend on
# the seed, so use about as many imputations as the percentage of missing information, or more.

# %% [markdown] tags=["exercise"]
# **What if it is MNAR?** Suppose that the laboratory tells you that failed assays tend to be the
# faint ones. Lower every imputed value by half a standard deviation, and then by one, and refit.
# What does this *sensitivity analysis* tell you?

# %% tags=["solution"]
hidden, spread = np.isnan(gappy.values), np.nanstd(gappy.values[-1])
if target in gappy.levels:
    print("This needs a measured marker, and the first is a category.")
else:
    for shift in (0, 0.5, 1):
        lowered = [copy.with_values(copy.values - shift * spread * hidden) for copy in completed]
        mean = np.mean([fit_cox(copy).coef[column] for copy in lowered])
        print(f"lower by {shift} SD: hazard ratio {np.exp(mean * spread):.2f} per SD")

# %% [markdown] tags=["solution"]
# It cannot say which shift is true. It says how wrong MAR would have to be to change the
# conclusion. If every shift that the laboratory finds plausible tells the same story, the gaps are
# not the study's weak point.
