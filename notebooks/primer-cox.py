# %% [markdown]
# # The Cox model
#
# Women whose tumours are rich in some protein relapse less often. They may also have smaller
# tumours and fewer affected lymph nodes. *Among women who are alike in those ways, does the protein
# still matter, and by how much?* Survival curves cannot answer, because the groups soon become too
# small. We need regression. The model of
# [Cox (1972)](https://doi.org/10.1111/j.2517-6161.1972.tb00899.x) is the one behind all three
# studies in this book.
#
# After this chapter you will be able to
#
# - write down a partial likelihood and maximise it yourself;
# - say what a hazard ratio means, and what it does not;
# - fit a model with lifelines, and turn it into a patient's survival curve;
# - explain how tied times and omitted variables change the answer.

# %% tags=["parameters"]
from typing import Annotated

from pydantic import Field

# A bundled cohort's name, or the path of your own table.
cohort: str = "gbsg"
from survmark.publish.shared import *

# The simulated marker's true hazard ratio, for one standard deviation.
hazard_ratio: Annotated[float, Field(ge=0.2, le=5)] = 2.0
# Simulated studies for each setting.
replicates: Annotated[int, Field(ge=2)] = 200

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from scipy.optimize import minimize_scalar

from survmark import Cohort, added_value, fit_cox
from survmark.cohort import Spec
from survmark.cohort.simulate import simulate
from survmark.plots import forest, line_chart, newton_steps, spread_chart
from survmark.publish import Lesson, is_continuous, lifelines_table, rescaled, six_patients, text
from survmark.resampling import derive, run_tasks
from survmark.validation import written_p

page = Lesson(globals())

# %% [markdown]
# ## The model
#
# A patient with variables $x_1, \dots, x_p$ has the hazard
#
# $$
# h(t \mid x) = h_0(t) \exp(\beta_1 x_1 + \dots + \beta_p x_p).
# $$
#
# The **baseline hazard** $h_0(t)$ is shared by everyone and may have any shape. The sum in brackets
# is the patient's **risk score**, or linear predictor. One more unit of $x_1$, with the rest
# unchanged, multiplies the hazard by the **hazard ratio** $e^{\beta_1}$. It does so at every time,
# which is the assumption of **proportional hazards**.
#
# ## By hand: the partial likelihood
#
# How can we estimate $\beta$ without knowing $h_0$? At each event, ask: *given that someone in this
# risk set had the event now, what was the chance that it was this patient?* It is her hazard over
# the sum of all their hazards, and $h_0(t)$ cancels. Write $r = e^\beta$ for the hazard ratio of a
# high marker. For our [six patients](primer-time-to-event.ipynb):
#
# | Year | High at risk | Low at risk | Who relapses | Chance that it was she |
# |---|---|---|---|---|
# | 1 | A C E | B D F | A (high) | $r/(3r + 3)$ |
# | 3 | C E | D F | C (high) | $r/(2r + 2)$ |
# | 5 | E | D F | D (low) | $1/(r + 2)$ |
#
# The product of the last column is the **partial likelihood**: how probable the observed order of
# events is, for a given $\beta$. Our estimate is the $\beta$ that makes it largest. The times
# themselves play no part, only their order. In general, with $R_i$ the risk set at patient $i$'s
# event, its logarithm is
#
# $$
# \ell(\beta) = \sum_{\text{events } i} \Big( \beta x_i - \log \sum_{k \in R_i} e^{\beta x_k}
# \Big).
# $$
#
# For the six, the slope of $\ell$ is $2/(r + 1) - r/(r + 2)$. That is zero when $r^2 - r - 4 = 0$,
# so the estimated hazard ratio is $(1 + \sqrt{17})/2 = 2.56$.
#
# ## Newton-Raphson, step by step
#
# Real data allow no such algebra, so programs climb to the top. They need two things, and both have
# a plain meaning. Weight everyone in a risk set by $e^{\beta x}$. Then
#
# - the slope, or **score** $U$ (no relation to the risk score), adds up how far each patient with
#   an event lies above the weighted *mean* of $x$ in her risk set;
# - the downward curvature, or **information** $I$, adds up the weighted *variances* of $x$ in those
#   risk sets.


# %%
def partial_likelihood(beta, data):
    loglik = score = information = 0.0
    for patient in data[data.event == 1].itertuples():
        x = data.marker[data.time >= patient.time].to_numpy()  # the risk set
        weight = np.exp(beta * x)
        mean = np.average(x, weights=weight)
        loglik += beta * patient.marker - np.log(weight.sum())
        score += patient.marker - mean
        information += np.average((x - mean) ** 2, weights=weight)
    return loglik, score, information


# %% [markdown]
# Newton's method replaces $\ell$ by the parabola with the same slope and curvature, jumps to its
# top at $\beta + U/I$, and repeats. Programs start at zero. We start further off, to have something
# to watch.


# %%
def newton(data, beta, steps):
    path = []
    for _ in range(steps + 1):
        loglik, score, information = partial_likelihood(beta, data)
        path.append({"β": beta, "Log-likelihood": loglik, "U": score, "I": information})
        beta += score / information
    return pd.DataFrame(path).rename_axis("Step")


six = six_patients()
path = newton(six, beta=-1.0, steps=5)

# %% tags=["hide-input"]
page.figure(
    "newton",
    newton_steps(lambda beta: partial_likelihood(beta, six), path["β"][:4].tolist()),
    caption="The first step overshoots. Near the top, the parabola is almost the curve itself.",
    alt="The log partial likelihood in three panels. Each has a parabola whose top is the "
    "next guess.",
)
page.table("newton", path, caption="The climb ends when the score is zero.", digits=5)

# %% [markdown]
# A sharp peak means a precise estimate: the standard error is $1/\sqrt{I}$ at the top. Information
# comes from *events*, one term each, which is why the size of a survival study is its number of
# events. The curve also offers three tests of $\beta = 0$. The **Wald** test asks how far the top
# is from zero, the **likelihood-ratio** test how much higher it is, and the **score** test how
# steep the curve is at zero.

# %%
beta, top, _, information = path.iloc[-1]
null, null_score, null_information = partial_likelihood(0, six)
tests = {
    "Wald": beta**2 * information,
    "likelihood ratio": 2 * (top - null),
    "score": null_score**2 / null_information,
}

library = CoxPHFitter().fit(six, duration_col="time", event_col="event")
np.testing.assert_allclose(np.exp(beta), (1 + np.sqrt(17)) / 2)
np.testing.assert_allclose(library.params_, beta, rtol=1e-3)
np.testing.assert_allclose(library.standard_errors_, information**-0.5, rtol=1e-3)
np.testing.assert_allclose(tests["score"], 8 / 13)

# %% tags=["hide-input"]
page.say(
    f"Algebra, our loop and lifelines agree: $\\beta = {beta:.3f}$ with standard error "
    f"{information**-0.5:.3f}, a hazard ratio of {np.exp(beta):.2f} (95% interval "
    f"{np.exp(beta - 1.96 * information**-0.5):.2f} to "
    f"{np.exp(beta + 1.96 * information**-0.5):.0f}). The three chi-square statistics are "
    + ", ".join(f"{value:.3f} ({name})" for name, value in tests.items())
    + ". You have met the last one: with no ties, the score test *is* the log-rank test. In large "
    "samples the three agree closely. When they do not, prefer the likelihood ratio."
)
page.record("six_coefficient", beta)
page.record("six_tests", tests)

# %% [markdown]
# ## Tied times
#
# Times are recorded in days or months, so events tie. Suppose that C had relapsed in year 1, with
# A. The risk set's total weight is $3r + 3$, and we do not know who left it first. **Breslow's**
# approximation uses the whole risk set for both events. **Efron's** takes half of each tied patient
# out for the second, which leaves $2r + 3$:
#
# $$
# \text{Breslow: } \frac{r}{3r + 3} \cdot \frac{r}{3r + 3},
# \qquad \text{Efron: } \frac{r}{3r + 3} \cdot \frac{r}{2r + 3}.
# $$
#
# Here Efron's is just what either order would have given. lifelines uses it; survmark's `fit_cox`
# offers both.

# %%
tied = six.copy()
tied.loc["C", "time"] = 1


def tied_likelihood(r, second):
    return r / (3 * r + 3) * r / second * 1 / (r + 2)  # the last factor is D's relapse


by_hand = {
    "breslow": minimize_scalar(lambda r: -tied_likelihood(r, 3 * r + 3), bounds=(1, 20)).x,
    "efron": minimize_scalar(lambda r: -tied_likelihood(r, 2 * r + 3), bounds=(1, 20)).x,
}
tied_cohort = Cohort(tied, time="time", event="event", markers=["marker"])
for method, ratio in by_hand.items():
    np.testing.assert_allclose(fit_cox(tied_cohort, ties=method).coef, np.log(ratio), rtol=1e-3)
efron = CoxPHFitter().fit(tied, "time", "event").hazard_ratios_
np.testing.assert_allclose(efron, by_hand["efron"], rtol=1e-3)

# %% tags=["hide-input"]
page.say(
    f"The hazard ratio is {by_hand['breslow']:.2f} by Breslow's method and {by_hand['efron']:.2f} "
    "by Efron's. When two programs disagree about a Cox model, check this setting first."
)
page.record("tied_hazard_ratios", by_hand)

# %% [markdown]
# ## Real patients

# %% tags=["hide-input"]
patients = rescaled(page.small_model(page.open(cohort)))
horizon = page.horizon(patients)
data = lifelines_table(patients)
by_stratum = "stratum" if patients.strata else None

# %% [markdown]
# lifelines takes a table, and treats every column but the time and the event as a variable. A
# category enters as one 0/1 column for each level but the first. (`by_stratum` is `None` unless the
# cohort has strata, which the next chapter explains.)

# %% [markdown] tags=["example"]
# In the book's cohort, age is in years, size in centimetres, and the receptors ER and PR in fmol/l.

# %%
model = CoxPHFitter().fit(data, duration_col="time", event_col="event", strata=by_stratum)
ours = fit_cox(patients)

# %% tags=["hide-input"]
headings = {
    "coef": "β",
    "se(coef)": "SE",
    "exp(coef)": "Hazard ratio",
    "exp(coef) lower 95%": "95% from",
    "exp(coef) upper 95%": "to",
    "p": "p",
}
page.table(
    "coefficients",
    model.summary[list(headings)].rename(columns=headings).rename_axis("Variable"),
    caption="The main columns of `model.summary`. Each hazard ratio is for one unit.",
    digits=4,
)
apart = np.abs((model.params_.to_numpy() - ours.coef) / ours.se).max()
page.say(
    f"All the variables together have a likelihood-ratio statistic of "
    f"{ours.likelihood_ratio_test.statistic:.1f} on {len(ours.coef)} degrees of freedom "
    f"({written_p(ours.likelihood_ratio_test.p)}). survmark's `fit_cox`, which the rest of the "
    "book uses for its speed, matches every coefficient to within "
    f"{np.ceil(1000 * apart + 1e-9) / 1000:g} of a standard error."
)
page.record("coefficients", ours.coef)

# %% [markdown]
# A hazard ratio close to 1 need not be a small effect: it may be a small *unit*. To compare
# measurements, scale each to a realistic difference between patients, such as the distance between
# its quartiles. The ratio for $c$ units is $e^{c\beta}$.

# %%
x = data[model.params_.index]
spread = x.quantile(0.75) - x.quantile(0.25)
step = spread.where(x.apply(is_continuous) & (spread > 0), 1)
limits = model.summary[["coef", "coef lower 95%", "coef upper 95%"]]
ratios = np.exp(limits.mul(step, axis=0)).set_axis(["hazard_ratio", "low", "high"], axis=1)

# %% tags=["hide-input"]
page.figure(
    "forest",
    forest(ratios.rename(lambda name: f"{name}, per {step[name]:.4g}")),
    caption="Hazard ratios for the distance between quartiles of each measurement, and for one "
    "unit of anything else. An interval that crosses 1 leaves the direction in doubt.",
)
clearest = model.summary["z"].abs().idxmax()
ratio, low, high = ratios.loc[clearest]
page.say(
    f"Take the variable with the smallest p value, *{text(clearest)}*. Of two patients who differ "
    f"by {step[clearest]:.4g} in it and are alike in the model's other variables, the one with "
    f"more has {ratio:.2f} times the hazard (95% interval {low:.2f} to {high:.2f}). That is an "
    "association. It does not say what would happen if a treatment changed the variable."
)

# %% [markdown]
# ## From hazard ratios to a patient's risk
#
# A patient wants her risk, and for that we need the baseline after all. Breslow's estimate of it is
# Nelson-Aalen with weighted risk sets, and her survival curve follows:
#
# $$
# \hat H_0(t) = \sum_{t_j \le t} \frac{d_j}{\sum_{k \in R_j} e^{\hat\beta x_k}},
# \qquad \hat S(t \mid x) = \exp\big(-\hat H_0(t)\, e^{\hat\beta x}\big).
# $$

# %%
peers = data[data.stratum == data.stratum.mode()[0]] if by_stratum else data
score = model.predict_log_partial_hazard(peers).sort_values(kind="stable")
chosen = score.index[[int(share * len(score)) for share in (0.1, 0.5, 0.9)]]
times = np.linspace(0, horizon, 200)
predicted = model.predict_survival_function(peers.loc[chosen], times=times)[chosen]

# %% tags=["hide-input"]
predicted.columns = ["Low score (10th percentile)", "Median score", "High score (90th percentile)"]
page.figure(
    "predicted",
    line_chart(
        predicted, f"Time ({page.unit})", "Predicted survival", percent=True, ylim=(0, 1.02)
    ),
    caption="The model's curves for three of the patients"
    + (" in the largest stratum" if by_stratum else "")
    + ". Proportional hazards means that they can never cross.",
)
lowest, _, highest = 1 - predicted.iloc[-1]
page.say(
    f"The high-score patient has {np.exp(score[chosen[2]] - score[chosen[0]]):.2f} times the "
    f"hazard of the low-score one. Their risks by {page.when(horizon)} are {highest:.0%} and "
    f"{lowest:.0%}, a ratio of {highest / lowest:.2f}. A hazard ratio is not a ratio of risks: "
    "it lies further from 1, and the two are close only while the event is rare."
)
page.record("predicted_risks", [lowest, highest])

# %% [markdown]
# ## Where it fails: coarse times and missing variables
#
# We simulate studies of 400 patients with two independent markers. The first has a known hazard
# ratio; the second is a strong risk factor. Each study is analysed four ways: correctly, with
# relapses found only at yearly visits, under each rule for ties, and without the second marker.


# %%
def one_study(design, replicate):
    ratio, correlation = design
    effects = {"M1": np.log(ratio), "M2": 1.0}
    spec = Spec(patients=400, markers=2, effects=effects, correlation=correlation, event_share=0.7)
    study = simulate(spec, seed=derive(seed, "cox", replicate))
    # Events are found at the next visit; the censored were last seen at the one before.
    visit = np.where(study.event, np.ceil(study.time), np.floor(study.time))
    coarse = study.with_outcome(visit, study.event)
    fits = {
        "Exact times, both markers": fit_cox(study),
        "Yearly times, Efron": fit_cox(coarse),
        "Yearly times, Breslow": fit_cox(coarse, ties="breslow"),
        "Second marker left out": fit_cox(study.select(["M1"])),
    }
    return [(name, fit.coef["M1"], fit.se["M1"]) for name, fit in fits.items()]


def many_studies(ratio, correlation=0.0, count=replicates):
    rows = run_tasks(one_study, (ratio, correlation), range(count), n_jobs=n_jobs, label="Studies")
    found = pd.DataFrame([row for study in rows for row in study], columns=["way", "coef", "se"])
    return found.assign(covers=(found.coef - np.log(ratio)).abs() < 1.96 * found.se)


found = many_studies(hazard_ratio)

# %% tags=["hide-input"]
ways = found.groupby("way", sort=False)
page.figure(
    "bias",
    spread_chart(
        {"": pd.DataFrame({way: np.exp(rows.coef.to_numpy()) for way, rows in ways})},
        "Estimated hazard ratio of the first marker",
        ("Truth", hazard_ratio),
    ),
    caption=f"Each dot is one of {replicates:,} simulated studies.",
)
outcome = pd.DataFrame(
    {"Typical hazard ratio": np.exp(ways.coef.mean()), "Coverage (%)": 100 * ways.covers.mean()}
).rename_axis("Analysis")
page.table(
    "bias",
    outcome,
    caption=f"The truth is {hazard_ratio:g}. *Coverage* is how often the 95% interval held it; "
    f"chance alone moves a true 95% by about {100 * (0.95 * 0.05 / replicates) ** 0.5:.1f} points.",
    digits=2,
)
page.record("simulated_hazard_ratios", outcome["Typical hazard ratio"])
page.record("coverage_percent", outcome["Coverage (%)"])

# %% [markdown]
# Heavy ties pull a real effect towards 1, and further under Breslow's rule, which is why Efron's is
# the default here.
#
# Leaving out the second marker weakens a real effect too, which is stranger. The omitted marker is
# independent of the first, so it is no **confounder**: a variable that travels with a marker and
# also affects the outcome. In linear regression, leaving it out would bias nothing. But patients
# with a high first marker who are *still at risk* late on tend to be those with a low second one,
# so the survivors grow more alike than the patients who started. The
# estimate is not a miscalculation. It answers another question, about a mixed population in which
# the ratio fades with time ([Hernán 2010](https://doi.org/10.1097/EDE.0b013e3181c1ea43)). Hazard
# ratios from models with different variables are therefore not comparable, even without
# confounding.
#
# ## In the three studies
#
# All three choose variables by comparing partial likelihoods.
# [Parisi and colleagues](nested-cv.ipynb) drop the variable whose removal costs least.
# [Emerson and colleagues](imputation.ipynb) drop markers while that lowers AIC, which is $-2\ell$
# plus twice the number of coefficients. [Chacolla](gene-signature.ipynb) searches among sets of
# genes. Each runs the loop that you wrote above, a great many times. The intervals and p values of
# this chapter hold for a model chosen *in advance*, and not for the winner of such a search.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** Take one Newton step from $\beta = 0$ for the six patients. You found $U$ and $I$
# in the last chapter, under other names.

# %% [markdown] tags=["solution"]
# At zero all weights are equal, so $U = O - E = 2/3$ and $I = V = 13/18$ from the log-rank table.
# The step lands on $12/13 = 0.923$, already near the top at $0.941$.

# %% tags=["solution"]
first_step = newton(six, beta=0.0, steps=1)["β"][1]
np.testing.assert_allclose(first_step, 12 / 13)
print(f"{first_step:.3f}")

# %% [markdown] tags=["exercise"]
# **A marker that is too good.** Give D a high marker and E a low one, so that every relapse is
# marker-high. Run `newton` for ten steps. What happens, and what should a program report?

# %% tags=["solution"]
perfect = six.assign(marker=[1, 0, 1, 1, 0, 0])
print(newton(perfect, beta=0.0, steps=10).iloc[::5].round(4).to_string())
try:
    fit_cox(Cohort(perfect, time="time", event="event", markers=["marker"]))
except ValueError as refusal:
    print(refusal)

# %% [markdown] tags=["solution"]
# The likelihood rises for ever, so $\beta$ grows by about 1 a step while the information vanishes.
# This is *separation*. A coefficient of 15 with a standard error of 1,000 in a paper is only the
# place where a program gave up. It is common with rare categories and few events.

# %% [markdown] tags=["exercise"]
# **Do the markers add anything?** Test all the markers at once by comparing the likelihoods of
# the models with and without them. Why is that better than testing each marker alone?

# %% tags=["solution"]
from scipy.stats import chi2

without = fit_cox(patients.select(markers=[]))
statistic, df = 2 * (ours.loglik - without.loglik), len(ours.coef) - len(without.coef)
print(f"chi-square {statistic:.1f} on {df} df, {written_p(chi2.sf(statistic, df))}")
print(added_value(patients, seed=seed))

# %% [markdown] tags=["solution"]
# It is one test, not several, and it asks the clinical question: is there information *beyond* the
# clinical variables? A marker that merely tracks tumour size passes a test on its own and fails
# this one. Both models must be fitted to the same patients. This plain test can be fooled where a
# clinical effect is curved, since a marker then takes credit for the bend. `added_value` lets the
# clinical effects bend, and holds for any number of markers.

# %% [markdown] tags=["exercise"]
# **Rerun with `hazard_ratio = 1`.** Does leaving out the second marker still distort the first?
# What if the two markers are correlated?

# %% tags=["solution"]
for correlation in (0.0, 0.5):
    useless = many_studies(1.0, correlation, count=40).query("way == 'Second marker left out'")
    print(f"correlation {correlation}: hazard ratio {np.exp(useless.coef.mean()):.2f}")
    assert (abs(useless.coef.mean()) > 0.1) == (correlation > 0)

# %% [markdown] tags=["solution"]
# With independent markers there is no effect to dilute, and the estimate stays near 1. With
# correlated ones the useless marker takes credit for the omitted one. That is *confounding*, and it
# can create an effect from nothing.
