import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from survmark.publish.exhibits import ShownTable
from survmark.publish.markup import text, to_html


def cells(html):
    return [unescape(cell) for cell in re.findall(r"<td><span[^>]*>(.*?)</span>", html)]


@given(st.text("ab1 \\`*_[]()<>&$|#~{}!-+=:%.;/\n", min_size=1).filter(str.strip))
@example("<b>x</b>")
@example("$a$ and *b* and [c](d) &amp; ![e](f)")
@example("1. first")
@example("- item")
def test_users_text_stays_one_plain_paragraph(words):
    inside = re.fullmatch(r"<p>([^<>]*)</p>\n", to_html(text(words)))
    assert unescape(inside[1]) == " ".join(words.split())


def test_a_name_cannot_break_a_markdown_table():
    assert to_html(f"|a|\n|-|\n|{text('x|y')}|").count("<td>x|y</td>") == 1


@pytest.mark.parametrize(
    "latex",
    [r"\frac{a}{b} < c", r"\begin{aligned} a &= b \\ c &= d \end{aligned}", r"\text{x < y}"],
)
def test_maths_becomes_well_formed_mathml(latex):
    from xml.etree.ElementTree import fromstring

    shown = "".join(fromstring(to_html(f"$$\n{latex}\n$$")).itertext())
    assert shown.strip() and not set(shown) & set("\\&{}$")


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("coef", [1.23456, -0.00001, np.nan, np.inf], ["1.235", "0.000", "–", "∞"]),
        ("patients", [2982.0, np.nan], ["2,982", "–"]),
        ("Year", [2009], ["2009"]),
        ("p", [1e-9, 0.0312, 1.0], ["<0.001", "0.031", "1.000"]),
        ("Log-rank p", [0.0], ["<0.001"]),
        ("per fmol", [2.5e-6, 1e-7], ["2.5e-06", "1e-07"]),
        ("kept", [True, False], ["yes", "no"]),
        ("count", pd.array([3, None], dtype="Int64"), ["3", "–"]),
        ("mixed", ["a", 0.5, 7], ["a", "0.500", "7"]),
    ],
)
def test_tables_are_rounded_for_reading(name, values, shown):
    assert cells(ShownTable.of(pd.DataFrame({name: values}), "").html()) == shown


def test_table_headers_and_cells_stay_text():
    html = ShownTable.of(pd.DataFrame({"<i>h</i>": ["<b>x</b>", "*$a$*"]}), "").html()
    assert cells(html) == ["<b>x</b>", "*$a$*"]
    assert "<b>" not in html and "<i>" not in html
