"""What a run of the first release stored must open, whole, in every later one."""

import json
from pathlib import Path

from survmark.publish.chapters import find_chapter
from survmark.publish.parameters import read_parameter_file
from survmark.publish.results import Results
from survmark.publish.run import checked_parameters

STORED = Path(__file__).parent / "version-1"
RESULTS = json.loads((STORED / "results.json").read_bytes())


def test_results_open_with_nothing_lost():
    opened = Results.read(STORED / "results.json").model_dump(exclude_unset=True)
    assert {key: opened[key] for key in RESULTS} == RESULTS


def test_parameters_still_mean_what_they_did():
    given = read_parameter_file(STORED / "params.yml")
    values = checked_parameters(find_chapter("nested-cv"), given)
    assert {name: values[name] for name in given} == RESULTS["parameters"]
