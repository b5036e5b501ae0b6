"""The parameters of every chapter that takes a cohort, declared once.

A chapter's parameters cell says ``from survmark.publish.shared import *``. In the notebook that
is run or downloaded, these lines stand in its place, so that a reader can see and edit them.
"""

from pydantic import NonNegativeInt, PositiveFloat

# The column of follow-up times; two columns of dates as [start, end]; or a column for each status,
# as in {event: days_to_death, censored: days_to_last_follow_up}.
time: str | list[str] | dict[str, str] | None = None
# The column that says whether follow-up ended with the event.
event: str | None = None
# Marker columns: names, or a pattern such as "HS_*".
markers: list[str] | str | None = None
# Clinical columns, such as age and stage.
clinical: list[str] | str | None = None
# A column, such as the study or centre, whose groups each get their own baseline hazard.
strata: str | None = None
# A column of technical batches, such as the plate, whose markers are put on one scale.
batch: str | None = None
# The column of patient identifiers.
id: str | None = None
# The value, or values, of the event column that mark the event, where that is not obvious.
event_value: str | bool | int | list[str | int] | None = None
# The event column's values that mean no event, where that is not obvious; "*" is all the rest.
censored: str | bool | int | list[str | int] | None = None
# The event column's values that end follow-up by another cause.
competing: str | int | list[str | int] | None = None
# A second table that holds the markers, in its rows or columns, joined by id.
marker_file: str | None = None
# A GEO platform's annotation file, which turns the probes of a series matrix into genes.
annotation: str | None = None
# Which sheet of a workbook to read, where several would do.
sheet: str | None = None
# Keep the rows that meet every condition, as in ["sample_type == Primary Tumor", "months >= 0"].
rows: list[str] | None = None
# More codes for a gap, as in [-999] or {nodes: [-1]}; {age: []} says that a suspect value is real.
missing: list[str | int | float] | dict[str, list[str | int | float]] | None = None
# Categories and their levels, the reference first, as in {subtype: [1, 2, 3]}; or merged, as in
# {stage: {early: [I, II], late: [III, IV]}}.
levels: dict[str, list[str | int | float] | dict[str, list[str | int | float]]] | None = None
# The form in which a variable enters a model, as in {pr: log, nodes: spline, age: linear}.
transform: dict[str, str] | None = None
# What the times are measured in: days, weeks, months or years.
time_unit: str | None = None
# End everyone's follow-up at this time.
censor_at: PositiveFloat | None = None
# The time for absolute risks. Default: five years, or a round time that most follow-up reaches.
predict_at: PositiveFloat | None = None
# Fixes every random choice.
seed: NonNegativeInt = 0
# Cores to use; -1 means all.
n_jobs: int = 1
# The address of a Dask scheduler on which to run the long loops.
scheduler: str | None = None
