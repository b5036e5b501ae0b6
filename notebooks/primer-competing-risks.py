# %% [markdown]
# # Competing risks
#
# A woman of 78 asks her chance of a relapse within ten years. She may well die of something else
# first, and then she never relapses. *What is her real risk, and when does the usual method
# overstate it?*
#
# After this chapter you will be able to
#
# - compute a cumulative incidence, and say why one minus Kaplan-Meier is higher;
# - say what "disease-specific survival" means, and why it is not a patient's chance of surviving;
# - build a patient's risk from one Cox model for each cause, and check it;
# - choose between cause-specific hazards and Fine and Gray's model.

# %% tags=["parameters"]
# A bundled cohort's name, or the path of your own table.
cohort: str = "rotterdam-relapse"
from survmark.publish.shared import *

# The column, such as age, by whose thirds or levels risks are compared. None takes the variable
# that says most about the competing event.
by: str | None = None

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from survmark import Outcome, Strategy, cross_validate, cumulative_incidence, fit_cox, metrics
from survmark.plots import line_chart, readable
from survmark.publish import Lesson, batch_step, is_continuous, rescaled, six_patients
from survmark.resampling import generator

page = Lesson(globals())

# %% [markdown]
# ## By hand: a future that she does not have
#
# A woman who moves abroad can still relapse. A woman who dies of a stroke cannot. Her death is a
# **competing risk**, and treating it as censoring asks the other patients to stand in for a future
# that she does not have.
#
# Take our [six patients](primer-time-to-event.ipynb), and suppose that C's event in year 3 was such
# a death. Censor her, and one minus Kaplan-Meier puts the five-year risk of relapse at
# $1 - 5/6 \times 2/3 = 4/9$. The **cumulative incidence** (the Aalen-Johansen estimate) asks
# instead that a patient be *alive and well* just before each relapse:
#
# $$
# \hat F(t) = \sum_{t_j \le t} \hat S(t_{j-1})\, \frac{\text{relapses at } t_j}{n_j} = 1 \times
# \frac{1}{6} + \frac{5}{8} \times \frac{1}{3} = \frac{3}{8},
# $$
#
# where $\hat S$ is the Kaplan-Meier curve for events of *any* kind. The incidence of the other
# death is $5/24$. Together they make $7/12$, exactly the risk of any event, as they must.


# %%
def views(outcome):
    return {
        "Cumulative incidence": outcome,
        "1 − Kaplan-Meier": outcome.cause_specific(),  # competing events are censored
        "Incidence of the competing event": outcome.swapped(),
    }


def three_risks(outcome, at):
    return pd.Series(
        {name: metrics.observed_risk(own, at).value for name, own in views(outcome).items()}
    )


six = Outcome.of(six_patients().time, [1, 0, 0, 1, 0, 0], competing=[0, 0, 1, 0, 0, 0])
np.testing.assert_allclose(three_risks(six, 5), [3 / 8, 4 / 9, 5 / 24])

# %% [markdown]
# ## In real patients

# %% tags=["hide-input"]
recorded = page.small_model(page.open(cohort))
patients = rescaled(recorded)
outcome, horizon = patients.outcome, page.horizon(patients)
when = page.when(horizon)
if not outcome.competing.any():
    page.warn(
        "No patient has a competing event, so the two methods agree throughout. If the event "
        "column records other causes, name their values with the parameter `competing`."
    )
curves = {name: metrics.incidence_curve(own) for name, own in views(outcome).items()}
page.figure(
    "incidence",
    line_chart(
        pd.DataFrame({name: curve["risk"].to_numpy() for name, curve in curves.items()})
        .set_axis(curves["Cumulative incidence"].index)
        .loc[: np.quantile(outcome.time, 0.99)],
        f"Time ({page.unit})",
        "Risk",
        percent=True,
        style={"drawstyle": "steps-post"},
        ylim=(0, None),
    ),
    caption=f"{outcome.event.sum():,} patients had the event, and {outcome.competing.sum():,} a "
    "competing one. The first two curves are both of the event.",
)
overall = three_risks(outcome, horizon)
page.say(
    f"By {when} the cumulative incidence is {overall.iloc[0]:.1%}, and one minus Kaplan-Meier "
    f"{overall.iloc[1]:.1%}. The second is never the smaller. The gap grows with the chance of a "
    "competing event, so a small one overall can hide a large one in some patients."
)
page.record("risks", overall)

# %% [markdown]
# ## A model for each cause
#
# The **cause-specific hazard** is the rate of one kind of event among those who have had neither.
# A Cox model with the other kind censored estimates it correctly, whether or not the causes are
# independent. It is the step from hazards to *risks* that needs every cause:
#
# $$F_1(t \mid x) = \int_0^t e^{-H_1(u \mid x) - H_2(u \mid x)}\, h_1(u \mid x)\, du.$$
#
# So we fit two models. `fit_cox` does that by itself when the cohort has a competing event.

# %%
model = fit_cox(patients)
chances = model.chances(patients, horizon)  # of the event, a competing one and neither
ignoring = model.replace(competing=None).absolute_risk(patients, horizon)

# %% tags=["hide-input"]
other = model.competing
both = {"Event": model.coef}
both |= {"Competing event": pd.Series(other.coefficients, other.terms, float)} if other else {}
values = pd.DataFrame(model.term_values(patients).T, columns=model.terms)
spread = values.std().where(values.nunique() > 2, 1.0)
per_sd = pd.DataFrame(both).reindex(model.terms).fillna(0.0).mul(spread, axis=0)
page.table(
    "hazard-ratios",
    np.exp(per_sd).rename(index=readable).rename_axis("Term"),
    caption="Cause-specific hazard ratios, per SD, or between the two values of a term that has "
    "only two. One variable can act quite differently on the two causes.",
    digits=2,
)
excess = ignoring - chances["event"]
worst = chances.iloc[excess.argmax()]
page.say(
    f"Ignoring the second model raises the risk by {when} by {100 * excess.median():.1f} points "
    f"for the median patient, and by {100 * excess.max():.1f} for the one most affected. That "
    f"patient would be told {ignoring.iloc[excess.argmax()]:.0%}, where the chances are "
    f"{worst['event']:.0%} of the event, {worst['competing']:.0%} of a competing one and "
    f"{worst['neither']:.0%} of neither."
)
page.record("excess", {"median": excess.median(), "largest": excess.max()})

# %% [markdown]
# ### Which risk comes true?
#
# Predict each patient's risk from models that never saw her, with and without the second model,
# and set both beside the cumulative incidence. In judging a risk, a patient with a competing event
# is known to have escaped the event. She stays a control, and is not censored.

# %%
cox = Strategy("Cox", lambda training, seed: fit_cox(training, strict=False), steps=[batch_step])
censoring = recorded.with_outcome(patients.time, patients.event)  # forgets the competing events
held_out = pd.DataFrame(
    {
        name: cross_validate(own, [cox], repeats=1, at=horizon, seed=seed).risk[0, 0]
        for name, own in {"Both causes": recorded, "Ignoring the other": censoring}.items()
    }
)

# %% tags=["hide-input"]
strongest = per_sd.iloc[:, -1].abs().argmax()
column = patients.column(by or patients.variables[patients.design().variable[strongest]])
if is_continuous(column):
    thirds = pd.qcut(column, 3, duplicates="drop")
    ends = column.groupby(thirds, observed=True).agg(["min", "max"])
    column = thirds.map(
        {third: f"{low:.4g} to {high:.4g}" for third, low, high in ends.itertuples()}
    )
checks = {}
for level, own in held_out.groupby(column, observed=True):
    seen = metrics.observed_risk(outcome.take(own.index), horizon)
    checks[level] = {"Observed": seen.value, "95% CI, low": seen.low, "95% CI, high": seen.high}
    checks[level] |= own.mean().to_dict()
checks = pd.DataFrame(checks).T.rename(index=str).rename_axis(readable(column.name))
page.table(
    "held-out",
    100 * checks,
    caption=f"The percentage with the event by {when}: observed, and the mean held-out prediction "
    "of each kind.",
    digits=1,
)
inside = {
    name: int(checks[name].between(checks["95% CI, low"], checks["95% CI, high"]).sum())
    for name in held_out
}
page.say(
    f"The mean prediction lies inside the observed interval in {inside['Both causes']} of "
    f"{len(checks)} groups with both causes, and in {inside['Ignoring the other']} when the other "
    "cause is ignored."
)
page.record("held_out", checks["Both causes"])

# %% [markdown]
# The difference matters when the competing event is common by the time in question: in the old or
# frail, over long follow-up, and for a slow disease. Where an event is defined to include the other
# cause, as "relapse *or* death" does, nothing competes.
#
# ## What "disease-specific survival" means
#
# A disease-specific curve is Kaplan-Meier with other deaths censored. To see what it estimates,
# simulate three populations with the same cancer. We know when each woman would die of it, and when
# of something else; a study sees only the earlier. In the third, the women with the worst cancers
# are also the likeliest to die of other things.


# %%
def fifteen_years(other_rate, linked, size=50_000):
    rng = generator(seed, "competing")
    severe = rng.random(size) < 0.5
    cancer = rng.exponential(1 / np.where(severe, 0.08, 0.01))
    other = rng.exponential(1 / (other_rate * np.where(severe, 1 + linked, 1 - linked)))
    seen = Outcome.of(np.minimum(cancer, other), cancer < other, competing=cancer >= other)
    return {
        "Die of the cancer": seen.censor(15).event.mean(),
        "Cumulative incidence": cumulative_incidence(seen, 15),
        "Would die of it, with no other causes": np.mean(cancer <= 15),
        "1 − Kaplan-Meier": cumulative_incidence(seen.cause_specific(), 15),
    }


populations = {
    "Young": fifteen_years(other_rate=0.005, linked=0),
    "Old": fifteen_years(other_rate=0.1, linked=0),
    "Old, linked causes": fifteen_years(other_rate=0.1, linked=0.8),
}

# %% tags=["hide-input"]
page.table(
    "disease-specific",
    100 * pd.DataFrame(populations),
    caption="Percentages by 15 years, in 50,000 simulated women. Each truth is followed by the "
    "estimate that aims at it.",
    digits=1,
)
page.record("old_population", populations["Old"])
real, estimate, imagined, kaplan_meier = pd.DataFrame(populations).to_numpy()
assert np.allclose(real, estimate) and list(abs(kaplan_meier - imagined) > 0.03) == [0, 0, 1]

# %% [markdown]
# The cumulative incidence is what happens, and is the number to give a patient. One minus
# Kaplan-Meier describes an imaginary world in which nobody dies of anything else, and describes
# even that only if the causes are independent, which the data cannot show. Both trust the death
# certificate.
#
# ## Why not Fine and Gray's model?
#
# [Fine and Gray (1999)](https://doi.org/10.1080/01621459.1999.10474144) model the cumulative
# incidence in one step, by keeping patients "at risk" after their competing event. It often
# predicts about as well. This book fits cause-specific models for four reasons.
#
# - **The hazard ratio is about the disease.** In their model, a marker that only hastens other
#   deaths seems to protect from the cancer, and a search for markers would pick it.
# - **The chances add up.** Two Fine-Gray models, one for each cause, can give a patient risks that
#   sum to more than one. Two cause-specific hazards cannot.
# - **The parts travel separately.** Death from other causes differs between countries and decades.
#   It can be refitted while the disease's model stays as it is.
# - **Nothing else changes.** Every way of choosing markers in this book works as before, and no
#   model of censoring is needed.
#
# The price is that no single coefficient gives a variable's effect on the *risk*; compare
# predictions for that. We do use their model for one job, smoothing a calibration curve, where
# the only variable is the predicted risk itself.
# [Putter, Fiocco and Geskus (2007)](https://doi.org/10.1002/sim.2712) take the subject further.
#
# ## In the three studies
#
# - [Parisi and colleagues](nested-cv.ipynb) model 15-year breast-cancer-specific survival in women
#   aged up to 88. Their choice of markers stands, as it rests on the cause-specific hazard. A risk
#   read from such a curve is too high for the oldest.
# - Give any chapter the parameter `competing`, and its model gives the cumulative incidence.
#   [Validating a model](validate.ipynb) then judges that risk.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **By hand.** With C's event as a competing death, estimate the five-year risk of *that* cause
# by one minus Kaplan-Meier. Add it to the $4/9$ for relapse. What is wrong with the total?

# %% [markdown] tags=["solution"]
# It is $1/4$, so the total is $25/36 = 0.69$, while the risk of any event is only $7/12 = 0.58$.
# Each curve lets patients who have had one event go on to have the other. With enough follow-up
# such totals pass 100%.

# %% tags=["solution"]
total = sum(cumulative_incidence(own.cause_specific(), 5) for own in (six, six.swapped()))
np.testing.assert_allclose(total, 25 / 36)

# %% [markdown] tags=["exercise"]
# **A harmless marker that seems to protect.** A marker triples the hazard of death from other
# causes and has nothing to do with the cancer. What does it do to the cumulative incidence of
# cancer death, and to disease-specific survival?

# %% tags=["solution"]
carriers = pd.DataFrame({"Without": fifteen_years(0.03, 0), "With": fifteen_years(0.09, 0)})
change = carriers["With"] - carriers["Without"]
assert change["Cumulative incidence"] < -0.05 and abs(change["1 − Kaplan-Meier"]) < 0.02
carriers.loc[["Cumulative incidence", "1 − Kaplan-Meier"]]

# %% [markdown] tags=["solution"]
# Fewer carriers die of the cancer, because more die of something else first. Their disease-specific
# survival is unchanged. Use cause-specific hazards to ask about biology, and the cumulative
# incidences of *all* causes to ask what will happen.

# %% [markdown] tags=["exercise"]
# **A shorter view.** How much does ignoring the competing event overstate the patients' risks at a
# quarter of the time, and at half? Guess first: does the error grow in step with time?

# %% tags=["solution"]
plain = model.replace(competing=None)
errors = {
    at: 100 * (plain.absolute_risk(patients, at) - model.absolute_risk(patients, at))
    for at in (horizon / 4, horizon / 2, horizon)
}
pd.DataFrame(errors).agg(["mean", "max"]).T.rename_axis("Points too high, by time")

# %% [markdown] tags=["solution"]
# The error counts patients who would have had *both* events, the competing one first. While both
# are rare and their hazards steady, that is about half the product of the two risks, so doubling
# the time makes it four times as large.
