"""Read the patients and results that competing.R saved."""

import json
from pathlib import Path

import pandas as pd

from survmark.cohort.outcome import Outcome

R = json.loads(Path(__file__).with_suffix(".json").read_text())
PATIENTS = pd.DataFrame(R["patients"])
OUTCOME = Outcome.of(PATIENTS["time"], PATIENTS["status"] == 1, competing=PATIENTS["status"] == 2)
AT = R["at"]
