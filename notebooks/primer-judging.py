# %% [markdown]
# # Judging predictions
#
# A model tells a woman that her five-year risk of relapse is 35%, and she must decide about
# chemotherapy. *Should she believe it, and will it help her choose?* That is three questions. Does
# the model rank patients correctly (**discrimination**)? Do 35% of such women relapse
# (**calibration**)? Are decisions made with it better than decisions made without (**net
# benefit**)? A small p value answers none of them.
#
# After this chapter you will be able to
#
# - compute concordance, a time-dependent AUC, the Brier score and net benefit by hand;
# - read an ROC curve, a calibration plot and a decision curve;
# - explain why concordances from two studies are not comparable, and how a model that ranks well
#   can do harm.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "rotterdam"
from survmark.publish.shared import *

# The risk above which a patient would choose treatment.
threshold: Annotated[float, Field(gt=0, lt=1)] = 0.3
# Simulated test sets of each size.
replicates: Annotated[int, Field(ge=2)] = 200

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines.utils import concordance_index
from sklearn.metrics import roc_curve

from survmark import Outcome, concordance, fit_cox, mean_auc, metrics
from survmark.plots import line_chart, spread_chart
from survmark.publish import Lesson, six_patients, train_and_test
from survmark.resampling import balanced_folds, generator, run_tasks

page = Lesson(globals())

# %% [markdown]
# ## By hand: six predictions
#
# Someone else's model has given each of our six patients a risk of relapse by year 4. A plus marks
# a censored time; the weights are explained below.
#
# | Patient | Time | Risk | Relapse by 4? | Weight |
# |---|---|---|---|---|
# | A | 1 | 0.60 | yes | 1 |
# | B | 2+ | 0.30 | unknown | 0 |
# | C | 3 | 0.35 | yes | 1.25 |
# | D | 5 | 0.40 | no | 1.25 |
# | E | 6+ | 0.20 | no | 1.25 |
# | F | 7+ | 0.10 | no | 1.25 |
#
# **Concordance.** Take every pair in which we know who relapsed first: A with five others, C with
# three and D with two. B and C cannot be compared, since B left too soon. In 9 of the 10 pairs the
# earlier patient had the higher risk; the exception is C and D. So **Harrell's C** is 0.9. A coin
# scores 0.5, and tied predictions earn half a point.
#
# **The AUC at a set time** compares *cases*, who relapsed by then, with *controls*, who were still
# well. B is neither, so she hands her weight to the four who were still followed when she left.
# This is **inverse probability of censoring weighting**. A outranks all three controls, and C two
# of them:
#
# $$
# \text{AUC}(4) = \frac{1 \times 3 + 1.25 \times 2}{1 \times 3 + 1.25 \times 3} = \frac{22}{27} =
# 0.81.
# $$
#
# **Calibration.** The weighted share of cases is $2.25/6 = 0.375$, which is the Kaplan-Meier risk.
# The mean prediction is $0.325$. Observed over expected is $1.15$: the predictions are a little
# low.
#
# **The Brier score** is the weighted mean squared gap between prediction and outcome. It rewards
# both ranking and calibration, and lower is better:
#
# $$
# \frac{0.4^2 + 1.25 \times (0.65^2 + 0.4^2 + 0.2^2 + 0.1^2)}{6} = 0.158.
# $$

# %%
six = six_patients().assign(risk=[0.6, 0.3, 0.35, 0.4, 0.2, 0.1])
pairs = [
    first.risk > second.risk
    for first in six.itertuples()
    for second in six.itertuples()
    if first.event and first.time < second.time
]
np.testing.assert_allclose(np.mean(pairs), 0.9)
# lifelines expects a higher number for a LONGER time, so risks need a minus sign.
np.testing.assert_allclose(concordance_index(six.time, -six.risk, six.event), 0.9)

by_year_4 = Outcome.of(six.time, six.event), six.risk, 4
np.testing.assert_allclose(metrics.auc_at(*by_year_4).value, 22 / 27)
np.testing.assert_allclose(metrics.observed_over_expected(*by_year_4).value, 0.375 / 0.325)
np.testing.assert_allclose(metrics.brier_score(*by_year_4).value, 0.158, atol=5e-4)

# %% [markdown]
# **Net benefit** needs a judgement from the patient. A woman who would accept treatment at a risk
# of 25% is saying that treating one true case is worth treating three women needlessly. Among $n$
# patients, call those treated who would have relapsed true positives (TP), and the others treated
# false positives (FP). At a threshold of $p$
# [Vickers and Elkin (2006)](https://doi.org/10.1177/0272989X06295361) count
#
# $$
# \text{net benefit} = \frac{\text{TP}}{n} - \frac{\text{FP}}{n} \times \frac{p}{1 - p}.
# $$
#
# At 25% the model treats A, B, C and D, whose Kaplan-Meier risk by year 4 is $5/8$. Its net benefit
# is $4/6 \times (5/8 - 3/8 \times 1/3) = 1/3$. Treating everyone gives
# $3/8 - 5/8 \times 1/3 = 1/6$, and treating nobody gives 0.

# %%
benefit = metrics.decision_curve(
    Outcome.of(six.time, six.event), {"Model": six.risk}, 4, thresholds=[0.25]
)
np.testing.assert_allclose(benefit.net_benefit, [1 / 3, 1 / 6])

# %% [markdown]
# ## Real patients

# %% tags=["hide-input"]
patients = page.small_model(page.open(cohort), events=20)

# %% [markdown]
# A model must be judged on patients who had no part in fitting it; the
# [next chapter](primer-fooling-yourself.ipynb) shows why. We fit to a random half and judge on the
# other. If the cohort has clinical variables, a model of those alone is the rival to beat.
# lifelines has little beyond Harrell's C, so the other measures come from survmark.

# %%
half = balanced_folds(patients.event, patients.stratum, 2, generator(seed, "halves"))
train, test = train_and_test(patients, half == 1)
horizon = min(page.horizon(part) for part in (train, test))

models = {"With markers": fit_cox(train, strict=False)}
if 0 < len(train.clinical) < len(train.variables):
    models["Clinical only"] = fit_cox(train.select(markers=[]), strict=False)

outcome = test.outcome
scores = {name: model.predict(test) for name, model in models.items()}
risks = {name: model.absolute_risk(test, horizon) for name, model in models.items()}
measures = {
    name: {
        "Harrell's C": metrics.concordance_interval(outcome, scores[name]),
        "AUC": metrics.auc_at(outcome, scores[name], horizon),
        "Observed / expected": metrics.observed_over_expected(outcome, risks[name], horizon),
        "Calibration slope": metrics.calibration_slope(outcome, scores[name]),
        "Scaled Brier score": metrics.scaled_brier(outcome, risks[name], horizon),
    }
    for name in models
}

# %% tags=["hide-input"]
shown = pd.DataFrame(measures).map(lambda e: f"{e.value:.2f} ({e.low:.2f} to {e.high:.2f})")
page.table(
    "measures",
    shown.rename_axis("Measure").assign(Ideal="1"),
    caption=f"Performance in {len(test):,} test patients with {test.event.sum():,} events, with "
    f"95% intervals. Risks are by {page.when(horizon)}. The scaled Brier score is the share of "
    "the error saved, against giving everyone the average risk.",
)
full = measures["With markers"]
page.record("measures", {name: estimate.value for name, estimate in full.items()})

# %% [markdown]
# ### Discrimination
#
# Harrell's C is one line in lifelines, which ignores any strata.

# %%
print(f"{concordance_index(test.time, -scores['With markers'], test.event):.3f}")

# %% [markdown]
# Now call a patient positive if her score passes some cut. The **ROC curve** plots the share of
# cases called positive (sensitivity) against the share of controls called positive, for every cut.
# The AUC is the area beneath it. Who is a case depends on the time, so there is a curve for each
# time.

# %%
known = metrics.Horizon(outcome, horizon)  # cases and weights, as in the table by hand
weight = known.weight * (test.stratum == np.bincount(test.stratum).argmax())
roc = {name: roc_curve(known.case, score, sample_weight=weight) for name, score in scores.items()}

followed = pd.Series(test.time).groupby(test.stratum).quantile(0.9).min()
times = np.linspace(0, max(followed, horizon), 13)[1:-1]
times = times[times >= np.sort(test.time[test.event == 1])[4]]  # wait for five events
auc = {
    name: [metrics.auc_at(outcome, score, t).value for t in times] for name, score in scores.items()
}

# %% tags=["hide-input"]
grid = np.linspace(0, 1, 401)
curves = {name: np.interp(grid, *curve[:2]) for name, curve in roc.items()}
figure = line_chart(
    {
        f"ROC curve at {horizon:g} {page.unit}": pd.DataFrame({**curves, "Chance": grid}, grid),
        "AUC over time": pd.DataFrame({**auc, "Chance": 0.5}, times),
    },
    "Share of controls called positive",
    ["Share of cases called positive", "AUC"],
)
figure.axes[1].set(xlabel=f"Time ({page.unit})", ylim=(min(0.45, figure.axes[1].get_ylim()[0]), 1))
page.figure(
    "discrimination",
    figure,
    caption="Discrimination in the test patients"
    + (" (on the left, those of the largest stratum)" if patients.strata else "")
    + ". An AUC means little without its time.",
)
c_index = full["Harrell's C"].value
page.say(f"The model with markers puts {c_index:.0%} of comparable pairs in the right order.")
if "Clinical only" in scores:
    gain = metrics.concordance_gain(outcome, *scores.values())
    page.say(
        f"The markers change C by {gain:+.3f}. "
        + (
            "The interval excludes zero."
            if gain.low * gain.high > 0
            else "The interval includes zero, and its upper end is about the most that these "
            "patients allow the markers to have added to this fitted model."
        )
        + " Always compare two models in this paired way, and not by whether their own intervals "
        "overlap: they were scored on the same patients and share most of their luck. A gain in C "
        "is a size. As a test of whether markers add anything it has little power: for that, use "
        "`added_value`."
    )
    page.record("concordance_gain", gain.value)

# %% [markdown]
# ### Calibration
#
# Observed over expected checks the average. The **calibration slope** checks the spread: it is the
# coefficient of the risk score in a new Cox model of the test patients. Below 1, high predictions
# are too high and low ones too low, which is the mark of **overfitting**: a model that has
# followed its training patients' luck as well as their signal. The plot checks everything between.

# %%
calibration = metrics.calibration_curve(outcome, risks["With markers"], horizon, seed=seed)

# %% tags=["hide-input"]
page.figure(
    "calibration",
    calibration.plot(),
    caption="Calibration of the model with markers. Above the diagonal, patients do worse than "
    "predicted. The histogram shows where the patients are.",
)
slope = full["Calibration slope"]
page.say(
    f"For the average patient the curve lies {100 * calibration.ici.value:.1f} percentage points "
    f"from the diagonal. The slope is {slope:.2f}"
    + (
        ": the predictions are too extreme."
        if slope.high < 1
        else ": the predictions are too timid."
        if slope.low > 1
        else ", which is compatible with 1."
        if slope.low <= 1
        else "."
    )
    + " A random half of the same cohort is the easiest test there is. Another hospital or decade "
    "is a harder one."
)

# %% [markdown]
# ### Net benefit
#
# Patients differ in their thresholds, so a **decision curve** shows them all. Decide first which
# range is reasonable for the treatment. A model is useful where it lies above both *treat all* and
# *treat none*.

# %%
decisions = metrics.decision_curve(outcome, risks, horizon)
at_threshold = metrics.decision_curve(outcome, risks, horizon, thresholds=[threshold]).set_index(
    "model"
)

# %% tags=["hide-input"]
page.figure(
    "decision-curve",
    decisions.plot(),
    caption=f"Net benefit of treating by the predicted risk at {page.when(horizon)}.",
)
ours, all_treated = at_threshold.net_benefit[["With markers", metrics.TREAT_ALL]]
if np.isnan(ours):
    page.warn(f"Those with a risk above {threshold:.0%} were not followed long enough to judge.")
else:
    lead = ours - max(all_treated, 0)
    page.say(
        f"At a threshold of {threshold:.0%}, the model with markers treats "
        f"{at_threshold.treated['With markers']:.0%} of patients and has a net benefit of "
        f"{ours:.3f}, against {all_treated:.3f} for treating everyone and 0 for nobody. "
        + (
            f"Its lead is worth {1000 * lead:.0f} more true cases treated in every 1,000 patients, "
            "with no more needless treatment."
            if lead >= 0.0005
            else "At this threshold, it does no better than the better of those simple policies."
        )
    )
    page.record("net_benefit", at_threshold.net_benefit.dropna())

# %% [markdown]
# ## Where concordance fails
#
# ### It describes the study as well as the model
#
# We simulate a score that is *exactly right*, and judge it in four huge studies. **Uno's C**
# ([Uno and colleagues 2011](https://doi.org/10.1002/sim.4154)) weights the pairs for censoring and
# stops at a stated time.


# %%
def perfect_model(size, rng, longest=20, spread=1.0):
    score = rng.normal(0, spread, size)
    relapse, censoring = rng.exponential(10 / np.exp(score)), rng.uniform(0, longest, size)
    return np.minimum(relapse, censoring), relapse <= censoring, score


designs = {
    "Followed for up to 60 years": {"longest": 60},
    "Followed for up to 20 years": {"longest": 20},
    "Followed for up to 6 years": {"longest": 6},
    "Up to 20 years, patients more alike": {"spread": 0.5},
}
by_design = {}
for name, design in designs.items():
    times, events, score = perfect_model(100_000, generator(seed, "designs"), **design)
    by_design[name] = {
        "Harrell's C": concordance(times, events, score),
        "Uno's C to 5 years": metrics.uno_concordance(Outcome.of(times, events), score, at=5).value,
    }

# %% tags=["hide-input"]
by_design = pd.DataFrame(by_design).T.rename_axis("Study")
page.table("designs", by_design, caption="One correct model in four studies of 100,000 patients.")
page.record("harrell_by_design", by_design["Harrell's C"])
harrell, uno = by_design.to_numpy().T
assert harrell[3] < harrell[0] < harrell[2] and np.ptp(uno[:3]) < 0.01 < uno[0] - uno[3]

# %% [markdown]
# A correct model does not score 1, because chance decides much of who relapses first. Here shorter
# follow-up nudges Harrell's C up, since only the early events remain and they are the easiest to
# rank; Uno's C removes that. Neither survives a change of *case mix*. Among patients who are more
# alike, such as the node-negative alone, the same model scores much less.
#
# ### It is noisy
#
# Here is that same model, judged on test sets of ordinary size.


# %%
def one_test_set(size, replicate):
    times, events, score = perfect_model(size, generator(seed, "test set", size, replicate))
    return concordance(times, events, score) if events[times < times.max()].any() else np.nan


noise = pd.DataFrame(
    {
        f"{size} patients": run_tasks(
            one_test_set, size, range(replicates), n_jobs=n_jobs, label="Test sets"
        )
        for size in (20, 50, 200, 1000)
    }
)

# %% tags=["hide-input"]
page.figure(
    "noise",
    spread_chart({"": noise}, "Harrell's C", ("In 100,000 patients", by_design.iloc[1, 0])),
    caption=f"Each dot is one of {replicates:,} test sets, in which over half have an event.",
    alt="Estimates of C scatter widely with 20 patients and narrow as the test set grows.",
)
low, high = noise["50 patients"].quantile([0.025, 0.975])
page.say(
    f"With 50 patients, the middle 95% of results run from {low:.2f} to {high:.2f}. A score quoted "
    "without its interval, or the number of events, tells you little."
)
page.record("spread_of_c", noise.std())

# %% [markdown]
# ### It is blind to calibration
#
# Now spoil the correct risks in ways that leave their order alone.

# %%
times, events, score = perfect_model(50_000, generator(seed, "spoilt"))
simulated = Outcome.of(times, events)
log_hazards = {
    "Correct": score,
    "Too extreme": 2.5 * score,
    "Too low": score - 1.5,
    "Too high": score + 1.5,
}
spoilt = {name: 1 - np.exp(-0.5 * np.exp(value)) for name, value in log_hazards.items()}


def benefit_at(cut):
    curve = metrics.decision_curve(simulated, spoilt, 5, thresholds=[cut])
    return curve.set_index("model").net_benefit


verdicts = pd.DataFrame(
    {
        name: {
            "Harrell's C": concordance(times, events, log_hazards[name]),
            "Observed / expected": metrics.observed_over_expected(simulated, risk, 5).value,
            "Slope": metrics.calibration_slope(simulated, log_hazards[name]).value,
            "Scaled Brier": metrics.scaled_brier(simulated, risk, 5).value,
        }
        for name, risk in spoilt.items()
    }
).T
benefits = benefit_at(threshold)

# %% tags=["hide-input"]
page.table(
    "spoilt",
    verdicts.assign(**{"Net benefit": benefits}).rename_axis("Predictions"),
    caption=f"Four sets of five-year risks with the same ranking. Net benefit is at a threshold of "
    f"{threshold:.0%}, where treating everyone gives {benefits[metrics.TREAT_ALL]:.3f}.",
)
harmful = [
    name.lower() for name in spoilt if benefits[name] < max(benefits[metrics.TREAT_ALL], 0) - 0.005
]
page.say(
    "Concordance cannot tell the four apart. "
    + (
        f"At this threshold, acting on predictions that are {' or '.join(harmful)} is worse than "
        "having no model at all."
        if harmful
        else "At this threshold none does clear harm; try one further from the average risk."
    )
)
page.record("spoilt_net_benefit", benefits.dropna())

# %% [markdown]
# ## In the three studies
#
# [Parisi and colleagues](nested-cv.ipynb) score a model by its time-dependent AUC, averaged over
# the event times and not weighted for censoring, in test folds of about 50 patients.
# [Chacolla](gene-signature.ipynb) uses concordance, and [Emerson and colleagues](imputation.ipynb)
# gains in likelihood. None of those shows that a predicted risk is right or worth acting on.
# [Validating a model](validate.ipynb) applies all of this chapter's measures to patients from
# another country.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** Use the 0/1 marker (high for A, C and E) as the prediction, and work out Harrell's
# C. Then compare `mean_auc` with `ties="half"` and with `ties="staircase"`, which gives ties no
# credit. What kind of model does the second rule punish?

# %% [markdown] tags=["solution"]
# A beats B, D and F and ties with C and E: 4 points. C beats D and F and ties with E: 2.5. D loses
# to E and ties with F: 0.5. So C is $7/10$. The staircase punishes models with few distinct scores,
# such as those of clinical categories, and so flatters any continuous marker that is added to them.

# %% tags=["solution"]
np.testing.assert_allclose(concordance(six.time, six.event, six.marker), 7 / 10)
for rule in ("half", "staircase"):
    print(f"mean AUC, {rule}: {mean_auc(six.time, six.event, six.marker, ties=rule):.2f}")

# %% [markdown] tags=["exercise"]
# **Rerun with `threshold = 0.7`,** as for a harsh treatment. Which of the spoilt models does
# harm now, and why?

# %% tags=["solution"]
harsh = benefit_at(0.7).rename_axis(None)
assert [name for name in spoilt if harsh[name] < 0] == ["Too high"]
print(harsh.round(3).to_string())

# %% [markdown] tags=["solution"]
# The one that is too high. Most patients' true risk is below 70%, so the policy to beat is to treat
# nobody, and that model treats many who would have refused. At a low threshold the policy to beat
# is to treat everyone, and the danger is predictions that are too low.

# %% [markdown] tags=["exercise"]
# **A slip of the sign.** Give lifelines' `concordance_index` the test patients' risk scores as
# they are. What do you get, and how would you recognise this slip in someone's results?

# %% tags=["solution"]
for sign in (1, -1):
    found = concordance_index(test.time, sign * scores["With markers"], test.event)
    print(f"sign {sign:+d}: {found:.3f}")

# %% [markdown] tags=["solution"]
# One minus the right answer. A C well below 0.5 nearly always means a reversed score. Fix the
# direction from the training data: flipping whichever test results fall below 0.5 makes noise look
# useful.

# %% [markdown] tags=["exercise"]
# **Rerun with another `seed`.** How much does the test concordance depend on which half was held
# out?

# %% tags=["solution"]
results = []
for attempt in range(20):
    side = balanced_folds(patients.event, patients.stratum, 2, generator(seed, "again", attempt))
    fitted, held = train_and_test(patients, side == 1)
    risk_score = fit_cox(fitted, strict=False).predict(held)
    results.append(concordance(held.time, held.event, risk_score, strata=held.stratum))
print(f"from {min(results):.3f} to {max(results):.3f} over 20 splits")

# %% [markdown] tags=["solution"]
# One split is one draw from that range, and the range is wider in a smaller cohort. It also spends
# half the patients on testing. Repeated cross-validation, in the next chapter, uses everyone for
# both jobs.
