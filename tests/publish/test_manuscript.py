"""The Word file, the vector figures and the checklists."""

from xml.etree.ElementTree import parse

import pandas as pd
import pytest
from docx import Document

from survmark import fit_cox, load_cohort
from survmark.plots.theme import figure_text, new_figure
from survmark.publish.page import Page, text
from survmark.validation.model_equation import equation

NAMES = ["<b>x</b> & y", "=1+1", "$a$ *b* [c](d)", "増殖 größe"]
AUTHOR = "For the author to write"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setenv("SURVMARK_OUTPUT", str(tmp_path))
    page = Page()
    page.patients(page.cohort("gbsg"))
    page.methods(f"We studied **{text(', '.join(NAMES))}**.\n\nA second\nparagraph.")
    ratios = pd.DataFrame({"marker": [*NAMES, "bell\a"], "hazard_ratio": 1.23456, "p": 1e-9})
    page.table("ratios", ratios, caption=f"Of {text(NAMES[0])}.")
    figure, axes = new_figure(height=1)
    axes.set(xlabel=figure_text(NAMES[2]), ylabel=NAMES[3])
    page.figure("ratios", figure, caption="Drawn.", alt="Axes.")
    return page


def rows_of(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def test_users_text_stays_text_in_word(page, tmp_path):
    page.manuscript(["never made", "ratios"])
    document = Document(tmp_path / "manuscript.docx")
    assert [p.text for p in document.paragraphs if p.text] == [
        "Methods",
        f"We studied {', '.join(NAMES)}.",
        "A second paragraph.",
        f"Table 1. Of {NAMES[0]}.",
        "Figure 1. Drawn.",
    ]
    assert rows_of(document.tables[0]) == [
        ["Marker", "Hazard ratio", "p"],
        *([name, "1.235", "<0.001"] for name in [*NAMES, "bell "]),
    ]


def test_a_table_too_wide_for_the_page_turns_it(page, tmp_path):
    page.table("wide", pd.DataFrame({f"Measure {n}": [12.345] for n in range(14)}), caption="")
    page.manuscript(["flow", "wide", "ratios"])
    pages = Document(tmp_path / "manuscript.docx").sections
    assert [page.page_width > page.page_height for page in pages] == [False, True, False]


def test_the_equation_goes_into_word_with_its_rule(page, tmp_path):
    patients = load_cohort("gbsg")
    printed = equation(fit_cox(patients), patients, [5])
    page.equation(printed)
    page.manuscript(["equation", "baseline"])
    document = Document(tmp_path / "manuscript.docx")
    assert any(printed.rule in paragraph.text for paragraph in document.paragraphs)
    assert rows_of(document.tables[0])[1:] == printed.terms.to_numpy().tolist()


def test_a_vector_figure_keeps_its_text_as_text(page, tmp_path):
    words = {
        node.text for node in parse(tmp_path / "figures" / "ratios.svg").iterfind(".//{*}text")
    }
    assert {NAMES[2], NAMES[3]} <= words


def test_a_checklist_claims_only_what_the_run_made(page, tmp_path):
    page.checklist("REMARK", {"unadjusted": "ratios", "adjusted": "skipped"})
    page.manuscript(["ratios"])
    where = {row[0]: row[2] for row in rows_of(Document(tmp_path / "manuscript.docx").tables[-1])}
    assert list(where)[1:] == [str(number) for number in range(1, 21)]
    assert (where["10"], where["15"], where["17"]) == ("Methods", "Table 1; Figure 1", AUTHOR)
    assert where["12"].startswith("tables/flow.csv") and (tmp_path / "tables/flow.csv").exists()


@pytest.mark.parametrize(("evaluation", "has", "lacks"), [(False, "22", "24"), (True, "24", "22")])
def test_tripod_lists_the_items_of_its_kind_of_study(page, tmp_path, evaluation, has, lacks):
    page.checklist("TRIPOD+AI", {}, evaluation=evaluation)
    where = pd.read_csv(tmp_path / "tables" / "tripod-ai.csv", index_col="Item")["Where"]
    assert where[has] == AUTHOR and lacks not in where
    assert where["20a"] == AUTHOR  # the flow alone lacks the follow-up


def test_a_misspelt_topic_is_refused(page):
    with pytest.raises(ValueError, match="No item is about 'ajusted'"):
        page.checklist("REMARK", {"ajusted": "ratios"})
