import gzip
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from survmark.assays.fetch import fetch_series
from survmark.assays.geo import read_series_matrix
from survmark.assays.recipe import load_recipe, read_recipe

SAMPLES = pd.DataFrame(
    {"grade": ["3", None, "1"], "t.rfs": ["4.2", "1.5", "NA"], "e.rfs": ["0", "1", "0"]},
    index=["GSM1", "GSM2", "GSM3"],
)


class Mirror:
    """A folder laid out like GEO's, and the faults with which to serve it."""

    def __init__(self, root):
        self.root, self.requests, self.faults = root, [], []

    def put(self, accession, name, text):
        path = self.root / f"GSE{accession[3:-3]}nnn" / accession / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), 1) if name.endswith("gz") else text.encode())


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    mirror = Mirror(tmp_path / "mirror")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            mirror.requests.append(self.path)
            if not (mirror.faults and self.path.endswith(".gz")):
                return super().do_GET()
            fault = mirror.faults.pop()
            self.send_response(503 if fault == "busy" else 200)
            if fault == "dropped":
                self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write((mirror.root / self.path[1:]).read_bytes()[:50])

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=mirror.root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("SURVMARK_GEO_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("SURVMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    yield mirror
    server.shutdown()
    server.server_close()


@pytest.fixture
def matrix_file(tmp_path, series_matrix):
    path = tmp_path / "GSE1_series_matrix.txt"
    path.write_text(series_matrix(SAMPLES))
    return path


def test_characteristics_are_matched_by_key_not_by_line(matrix_file):
    series = read_series_matrix(matrix_file)
    assert '"t.rfs: 1.5"' in next(x for x in matrix_file.read_text().split("\n") if "grade" in x)
    assert series.field("grade").fillna("none").tolist() == ["3", "none", "1"]
    cohort = series.cohort(time="T RFS", event="e_rfs", clinical=["grade"], time_unit="years")
    assert (cohort.time.tolist(), cohort.event.tolist()) == ([4.2, 1.5], [0, 1])
    assert cohort.column("1_at").tolist() == series.expression.loc["1_at"].tolist()[:2]
    assert cohort.flow[-1][1] == 2


def test_a_missing_key_lists_those_present(matrix_file):
    with pytest.raises(ValueError, match=r"GSE1 has no key 'os'.*'grade', 't.rfs', 'e.rfs'"):
        read_series_matrix(matrix_file).cohort(time="os", event="e.rfs")


@pytest.mark.parametrize("share", [0.2, 0.8, 0.97])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_truncated_matrix_is_named(matrix_file, share, suffix):
    content = gzip.compress(matrix_file.read_bytes()) if suffix else matrix_file.read_bytes()
    path = matrix_file.with_name(f"cut.txt{suffix}")
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=r"cut\.txt.*truncated"):
        read_series_matrix(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"1_at"\t', '"1_at"\tx', r"'GSM1', row 1_at.*not a number"),
        ('"1_at"\t', '"1_at"\t7\t', r"starting '1_at'. has 5 cells, but the header has 4"),
        ('"1_at"', '"2_at"', "'2_at' has two rows"),
        ("!Series_title", "<html>", "not a GEO series matrix"),
    ],
)
def test_damage_is_named(matrix_file, old, new, message):
    matrix_file.write_text(matrix_file.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_series_matrix(matrix_file)


def test_a_sequencing_series_has_samples_but_no_cohort(tmp_path, series_matrix):
    (tmp_path / "m.txt").write_text(series_matrix(SAMPLES, features=0))
    series = read_series_matrix(tmp_path / "m.txt")
    assert len(series.samples) == 3
    with pytest.raises(ValueError, match="holds no expression"):
        series.cohort(time="t.rfs", event="e.rfs")


def test_a_matrix_as_geo_serves_it(shared_data):
    series = read_series_matrix(shared_data / "geo" / "GSE42872_series_matrix.txt.gz")
    assert (series.accession, series.platform) == ("GSE42872", "GPL6244")
    assert series.expression.shape == (33297, 6)
    assert set(series.field("cell line")) == {"A375"}


def test_each_platform_is_fetched_once(mirror, series_matrix):
    for platform in ("GPL96", "GPL97"):
        text = series_matrix(SAMPLES, "GSE1456", platform)
        mirror.put("GSE1456", f"matrix/GSE1456-{platform}_series_matrix.txt.gz", text)
    [only] = fetch_series("GSE1456", "GPL97")
    paths = fetch_series(" gse1456")
    assert [read_series_matrix(path).platform for path in paths] == ["GPL96", "GPL97"]
    assert fetch_series("GSE1456") == [paths[0], only]
    assert len(mirror.requests) == 3
    assert mirror.requests[0] == "/GSE1nnn/GSE1456/matrix/"
    with pytest.raises(ValueError, match=r"no GPL570 matrix.*GPL96"):
        fetch_series("GSE1456", "GPL570")


@pytest.mark.parametrize("fault", ["busy", "dropped", "silently short"])
def test_downloads_are_retried_and_never_half_written(mirror, tmp_path, series_matrix, fault):
    mirror.put("GSE1", "matrix/GSE1_series_matrix.txt.gz", series_matrix(SAMPLES))
    mirror.faults = [fault] * 5
    with pytest.raises(ValueError, match=r"GSEnnn/GSE1/matrix/GSE1_series_matrix\.txt\.gz"):
        fetch_series("GSE1")
    assert [path.name for path in (tmp_path / "cache/geo/GSE1").iterdir()] == ["listing.html"]
    assert len(read_series_matrix(*fetch_series("GSE1")).samples) == 3


def test_unknown_and_malformed_accessions(mirror):
    with pytest.raises(ValueError, match="not a GEO series accession"):
        fetch_series("GSM123")
    assert not mirror.requests
    with pytest.raises(ValueError, match=r"404\. Check the accession"):
        fetch_series("GSE99")


def serve_thesis(mirror, series_matrix, samples_of):
    """Publish each series of the shipped recipe, with its outcomes where GEO keeps them."""
    recipe = read_recipe("chacolla-geo").series
    for series in recipe:
        samples, accession = samples_of(series), series.accession
        if series.outcomes:
            table = samples.rename_axis(series.outcomes.sample).to_csv(sep="\t")
            if series.outcomes.file.startswith("soft"):
                table = (
                    f"^SERIES = x\n#PID = y\n!series_table_begin = z\n{table}!series_table_end\n"
                )
            else:
                table = table.replace("\n", "\r")
            mirror.put(accession, series.outcomes.file, table)
            samples = samples[[]]
        several = accession in ("GSE1456", "GSE4922", "GSE6532")
        name = f"matrix/{accession}{f'-{series.platform}' * several}_series_matrix.txt.gz"
        mirror.put(accession, name, series_matrix(samples, accession, series.platform))


def test_the_thesis_recipe_runs_against_a_mirror(mirror, series_matrix):
    def samples_of(series):
        name = series.name or series.accession
        year = {"days": 365.25, "months": 12, "years": 1}[series.time_unit]
        columns = {series.time: [year, 2 * year, 3 * year], series.event: [1, 0, 0]}
        titles = {"GSE4922": "A X101B88", "GSE7390": "VDXKIU_101B88"}
        columns["title"] = [titles.get(name, "x"), "y", "z"]
        columns["Adj/neoadj chemotherapy received"] = [0, 1, 0]
        index = [f"GSM{name}.{number}" for number in range(3)]
        if name == "GSE6532-GPL96":
            index[0] = "GSMGSE2990.0"
        return pd.DataFrame(columns, index)

    serve_thesis(mirror, series_matrix, samples_of)
    cohort = load_recipe("chacolla-geo")
    frame = cohort.frame
    assert (len(cohort), len(cohort.outcome.stratum_labels), cohort.time_unit) == (29, 10, "years")
    assert sorted(set(cohort.time.round(9))) == [1, 2, 3]
    assert frame.loc[frame["patient"] == "101B88", "study"].tolist() == ["GSE4922", "GSE7390"]
    assert (frame["treated"] == "yes").sum() == 4
    assert frame.loc[frame["study"] == "GSE16391", "event"].tolist() == [0, 1, 1]


def test_the_thesis_recipe_finds_the_real_outcomes(mirror, series_matrix, shared_data):
    known = pd.read_csv(shared_data / "geo" / "harmonised.csv.gz", index_col="gsm")

    def samples_of(series):
        chip = {"GSE6532-GPL96": "_U133A", "GSE6532-GPL570": "_U133Plus2"}.get(series.name, "")
        path = shared_data / "geo" / f"raw_{series.accession}{chip}.csv.gz"
        samples = pd.read_csv(path, index_col="gsm", dtype=str)
        if not series.outcomes:
            return samples
        own = known.loc[samples.index]  # These two keep their outcomes outside the matrix.
        time = own["time_years"] * (12 if series.time_unit == "months" else 1)
        return pd.DataFrame({series.time: time, series.event: own["event"]})

    serve_thesis(mirror, series_matrix, samples_of)
    cohort = load_recipe("chacolla-geo")
    expected = known.loc[cohort.column("id")]
    np.testing.assert_allclose(cohort.time, expected["time_years"], rtol=2e-3)
    np.testing.assert_array_equal(cohort.event, expected["event"])
    assert cohort.flow[0][1] == 1574 + 40  # The thesis's arrays, and Singapore's.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("series: [", "not valid YAML"),
        ("series: [{accession: GSE1, time: t, event: e}]", r"series\.0\.time_unit: Field required"),
        ("series: [&a {accession: GSE1, time: t, event: e, time_unit: days}, *a]", "listed twice"),
    ],
)
def test_a_faulty_recipe_is_refused_before_any_download(tmp_path, mirror, text, message):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(ValueError, match=f"mine.yml: .*{message}"):
        load_recipe(tmp_path / "mine.yml")
    assert not mirror.requests
