"""What a run of the first release stored must open, whole, in every later one."""

import json
from pathlib import Path

import pytest
import yaml

from survmark.publish.chapters import find_chapter
from survmark.publish.parameter_file import read_parameter_file
from survmark.publish.results import Results
from survmark.publish.run import checked_parameters

STORED = Path(__file__).parent / "version-1"
RESULTS = json.loads((STORED / "results.json").read_bytes())
DEFAULTS = yaml.safe_load((STORED / "defaults.yml").read_bytes())


def test_results_open_with_nothing_lost():
    opened = Results.read(STORED / "results.json").model_dump(exclude_unset=True)
    assert {key: opened[key] for key in RESULTS} == RESULTS


def opened(path, name):
    chapter = find_chapter(name)
    return checked_parameters(chapter, read_parameter_file(path, chapter).values)


def test_parameters_still_mean_what_they_did():
    values = opened(STORED / "params.yml", "nested-cv")
    assert {name: values[name] for name in RESULTS["parameters"]} == RESULTS["parameters"]


@pytest.mark.parametrize("chapter", DEFAULTS)
def test_every_chapter_still_takes_its_parameters(chapter, tmp_path):
    (tmp_path / "p.yml").write_text(yaml.safe_dump(DEFAULTS[chapter]))
    values = opened(tmp_path / "p.yml", chapter)
    kept = {name: v for name, v in DEFAULTS[chapter].items() if v is not None}
    assert {name: values[name] for name in kept} == kept


@pytest.mark.parametrize("header", ["", "# survmark parameters, format version 1\n"])
@pytest.mark.parametrize(
    ("chapter", "lines", "censored", "batch"),
    [
        ("compare", "event_value: 2", "*", None),
        ("compare", "event_value: null", None, None),
        ("compare", "strata: site\nadjust: combat", None, "site"),
        ("compare", "strata: site\nadjust: auto", None, None),
        ("compare", "strata: site\nadjust: null", None, None),
        ("compare", "strata: site", None, None),
        ("gene-signature", "strata: site", None, "site"),
        ("gene-signature", "strata: site\nadjust: null", None, None),
        ("microarray", "strata: site", None, "site"),
        ("nested-cv", "strata: site", None, None),
    ],
)
def test_version_1_is_migrated(tmp_path, header, chapter, lines, censored, batch):
    (tmp_path / "p.yml").write_text(header + lines)
    values = opened(tmp_path / "p.yml", chapter)
    assert (values["censored"], values["batch"]) == (censored, batch)
    note = read_parameter_file(tmp_path / "p.yml", find_chapter(chapter)).note
    assert bool(note) == bool(censored or batch)


@pytest.mark.parametrize("sign", ["# survmark parameters, format version 2", "competing: 3"])
def test_version_2_is_taken_as_written(tmp_path, sign):
    (tmp_path / "p.yml").write_text(f"{sign}\nevent_value: 2\nstrata: site\nadjust: combat")
    values = opened(tmp_path / "p.yml", "compare")
    assert (values["censored"], values["batch"]) == (None, None)
