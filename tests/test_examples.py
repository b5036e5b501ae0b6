"""Each public function and class has an example, and it runs."""

import doctest

import pytest

import survmark

PUBLIC = {name: getattr(survmark, name) for name in survmark.__all__}


@pytest.mark.parametrize("name", survmark.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestFinder().find(getattr(survmark, name), globs=PUBLIC)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    outcomes = [runner.run(example) for example in examples]
    assert sum(outcome.attempted for outcome in outcomes), "there is no example"
    assert not any(outcome.failed for outcome in outcomes)
