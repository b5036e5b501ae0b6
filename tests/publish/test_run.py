"""The run command from end to end, on a user's file with awkward column names."""

import hashlib
import json
import re
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest

from survmark.publish.cli import main

MARKERS = ["<b>x</b>", "=1+1", "$a$ *b*", "größe 増殖"]
OPTIONS = ["-p", "cohort", "in.csv", "-p", "time", "t", "-p", "event", "e"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, survmark, tiny_chapter):
    folder = tmp_path_factory.mktemp("run")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=MARKERS)
    frame.assign(t=rng.exponential(size=60), e=1).to_csv(folder / "in.csv", index=False)
    options = [*OPTIONS, "-p", "markers", json.dumps(MARKERS), "-p", "seed", 7]
    survmark("run", tiny_chapter, *options, "--out", "out", cwd=folder)
    return folder


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


def test_the_folder_holds_what_the_results_list(folder, snapshot):
    assert (
        sorted(snapshot(folder / "out"))
        == results(folder / "out")["files"]
        == [
            "figures/coefficients.png",
            "figures/coefficients.svg",
            "params.yml",
            "report.html",
            "results.json",
            "tables/coefficients.csv",
            "tiny_chapter.ipynb",
        ]
    )


def test_the_report_stands_alone_and_says_how_it_was_made(folder):
    report = (folder / "out" / "report.html").read_text()
    assert hashlib.sha256((folder / "in.csv").read_bytes()).hexdigest() in report
    assert "<td>seed</td><td>7</td>" in report and np.__version__ in report
    assert "<math" in report and not re.search("Exercise|The answer|A side example", report)
    assert not re.search(r'<script|<link|src="(?!data:)|url\(', report)


def test_users_text_stays_text_in_the_report(folder):
    report = (folder / "out" / "report.html").read_text()
    assert "<b>x" not in report
    assert "The markers are &lt;b&gt;x&lt;/b&gt;, =1+1, $a$ *b*, größe 増殖." in report


def test_the_report_holds_no_path_of_this_machine(folder):
    report = (folder / "out" / "report.html").read_text()
    assert "in.csv" in report
    assert not any(str(place) in report for place in (folder, sys.prefix, tempfile.gettempdir()))


def test_japanese_names_are_drawn_without_warnings(folder):
    report = (folder / "out" / "report.html").read_text()
    assert "Glyph" not in report
    assert "増殖" in (folder / "out" / "figures" / "coefficients.svg").read_text()


def test_a_table_that_ends_a_cell_is_shown_in_the_pages_style(folder):
    report = (folder / "out" / "report.html").read_text()
    assert report.count('<table class="sm-numbers">') == 2


def test_a_chapter_can_import_from_the_working_folder_and_use_pyplot(
    survmark, tmp_path, user_environment, monkeypatch
):
    monkeypatch.delitem(user_environment, "MPLBACKEND")
    (tmp_path / "helpers.py").write_text("import warnings\nANSWER = 6 * 7\nwarnings.warn('Hm.')")
    code = "import helpers, matplotlib.pyplot as plt\nplt.plot([1])\nprint('It is', helpers.ANSWER)"
    (tmp_path / "own.py").write_text(
        f"# %%\nfrom survmark.publish.page import Page\nPage()\n{code}"
    )
    survmark("run", "own.py", "--out", "out", cwd=tmp_path)
    report = (tmp_path / "out" / "report.html").read_text()
    assert "It is 42" in report and "data:image/png" in report
    assert "UserWarning: Hm." in report and str(tmp_path) not in report


def test_a_lack_of_memory_is_one_line(survmark, tmp_path):
    (tmp_path / "greedy.py").write_text("# %%\nimport numpy\nnumpy.empty(2**59)")
    done = survmark("run", "greedy.py", "--out", "out", cwd=tmp_path, status=1)
    (line,) = done.stderr.splitlines()
    assert line.startswith("survmark: There is not enough memory. Use fewer")


def test_params_rerun_to_the_same_numbers_from_another_folder(
    folder, survmark, tiny_chapter, tmp_path
):
    survmark("run", tiny_chapter, "-f", folder / "out" / "params.yml", "--out", ".", cwd=tmp_path)
    assert results(tmp_path) == results(folder / "out")


def test_plain_papermill_gives_the_same_numbers(folder, user_environment, tmp_path):
    out = folder / "out"
    command = ["papermill", out / "tiny_chapter.ipynb", "again.ipynb", "-f", out / "params.yml"]
    environment = user_environment | {"SURVMARK_OUTPUT": "again"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert results(tmp_path / "again")["values"] == results(out)["values"]


def test_a_bad_column_is_one_line_and_leaves_the_last_run(folder, survmark, tiny_chapter, snapshot):
    before = snapshot(folder / "out")
    options = [*OPTIONS, "-p", "markers", "[absent]", "--out", "out"]
    (line,) = survmark("run", tiny_chapter, *options, cwd=folder, status=1).stderr.splitlines()
    assert "'absent'" in line and "in.csv" in line
    assert snapshot(folder / "out") == before


def test_a_run_may_not_displace_its_own_input(folder, tiny_chapter, capsys):
    table = str(folder / "out" / "tables" / "coefficients.csv")
    assert (
        main(["run", str(tiny_chapter), "-p", "cohort", table, "--out", str(folder / "out")]) == 1
    )
    assert "would displace" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "nested_cv"], "Did you mean 'nested-cv'?"),
        (["run", "absent.py", "--out", "o"], "absent.py: No such file"),
        (["run", "nested-cv", "-f", "absent.yml", "--out", "o"], "absent.yml: No such file"),
        (["run", "nested-cv", "--page", "nested-cv-twn", "--out", "o"], "'nested-cv-twin'?"),
        (["run", "nested-cv", "-p", "repeats", "0", "--out", "o"], "'repeats' cannot be 0"),
        (["predict", "absent.json", "absent.csv", "--out", "o.csv"], "absent.json"),
        (["fetch", "nonsense"], "nonsense"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_list_gives_each_meaning_and_default(tiny_chapter, capsys):
    assert main(["list", str(tiny_chapter)]) == 0
    assert "draws = 1000\n    Random numbers to draw.\n" in capsys.readouterr().out


def test_the_command_line_starts_without_the_slow_libraries():
    code = "import sys; from survmark.publish.cli import parser; parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "numba", "pydantic", "papermill"} & set(loaded)
