# %% [markdown]
# # A tiny chapter
#
# Teaching prose about censoring, with maths: $h(t) = h_0(t) e^{\beta x}$.

# %%
# ruff: noqa: E402
from pydantic import PositiveInt

# %% tags=["parameters"]
# A bundled cohort's name, or a file.
cohort: str = "gbsg"
# The column of times.
time: str | None = None
# The column of events.
event: str | None = None
# The marker columns.
markers: list[str] | str | None = None
# Random numbers to draw.
draws: PositiveInt = 1000
# The seed.
seed: int = 0

# %%
from survmark import fit_cox
from survmark.plots.theme import figure_text, new_figure
from survmark.publish.page import Page, text
from survmark.resampling.seeds import generator

page = Page()
patients = page.cohort(cohort, time=time, event=event, markers=markers).complete_cases()

# %% [markdown]
# ## The fit

# %%
model = fit_cox(patients)
page.table("coefficients", model.coef.rename("coef"), caption="Log hazard ratios, $\\beta$.")
page.record("coef", model.coef)
figure, axes = new_figure(height=1)
axes.plot(model.coef.to_numpy())
axes.set_xlabel(figure_text(patients.markers[-1]))
page.figure("coefficients", figure, caption="The same, drawn.", alt="A line.")
page.record("mean", generator(seed).normal(size=draws).mean(), error=draws**-0.5)

# %%
page.say(f"The markers are {text(', '.join(patients.markers))}.")
page.claim("fit", claim="It fits", published="1.0", found=f"{model.loglik:.1f}", verdict="holds")
page.claims()
model.se  # noqa: B018

# %% tags=["example"]
page.say("A side example.")

# %% [markdown]
# ## What to do differently
#
# Only prose stands here.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# What is six times seven?

# %% [markdown] tags=["solution"]
# Multiply them.

# %% tags=["solution"]
print("The answer is", 6 * 7)
