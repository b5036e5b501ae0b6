"""Write a run's paragraphs, tables, figures and checklists as one Word file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from datetime import UTC, datetime
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from docx import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Mm, Pt, RGBColor

from survmark.publish.checklists import HEADER, Checklist
from survmark.publish.exhibits import ShownFigure, ShownTable
from survmark.publish.markup import styled_paragraphs

# In millimetres: A4, its margins, a cell's padding, and a letter's width for each point of type.
_SHORT, _LONG, _MARGIN, _PADDING, _LETTER = 210, 297, 20, 4.5, 0.25
_TEXT_WIDTH = _SHORT - 2 * _MARGIN
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_manuscript(
    exhibits: Mapping[str, str | ShownTable | ShownFigure],
    checklists: Sequence[Checklist],
    path: Path,
) -> None:
    """Write the exhibits in order. The checklists point to them, or else to the files of others."""
    document = _blank()
    labels, counts = dict[str, str](), Counter[str]()
    for name, exhibit in exhibits.items():
        if isinstance(exhibit, str):
            labels[name] = name.capitalize()
            document.add_heading(labels[name], 1)
            _write(document, exhibit)
            continue
        kind = "Table" if isinstance(exhibit, ShownTable) else "Figure"
        counts[kind] += 1
        labels[name] = f"{kind} {counts[kind]}"
        caption = f"**{labels[name]}.** {exhibit.caption}"
        if isinstance(exhibit, ShownTable):
            _table(document, [exhibit.header, *exhibit.rows], exhibit.is_number, caption)
        else:
            _turn(document, sideways=False)
            picture = document.add_paragraph()
            picture.paragraph_format.keep_with_next = True
            picture.paragraph_format.space_before = Pt(18)
            shape = picture.add_run().add_picture(BytesIO(exhibit.png))
            scale = min(1, Mm(_TEXT_WIDTH) / shape.width, Mm(220) / shape.height)
            shape.width, shape.height = int(shape.width * scale), int(shape.height * scale)
            _write(document, caption, "Caption")
    for checklist in checklists:
        turned = _turn(document, sideways=False)
        heading = document.add_heading(f"{checklist.guideline} checklist", 1)
        heading.paragraph_format.page_break_before = not turned
        rows = checklist.rows(lambda file: labels.get(file, file))
        _table(document, [HEADER, *rows], [False] * len(HEADER))
    document.save(str(path))


def _blank() -> Any:
    document: Any = Document()
    about, page = document.core_properties, document.sections[0]
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page.page_width, page.page_height = Mm(_SHORT), Mm(_LONG)
    page.left_margin = page.right_margin = Mm(_MARGIN)
    document.styles["Normal"].font.name = "Arial"
    caption = document.styles["Caption"]
    caption.font.bold, caption.font.size = False, Pt(10)
    caption.paragraph_format.space_before, caption.paragraph_format.space_after = Pt(16), Pt(4)
    for name in ("Caption", "Heading 1"):
        document.styles[name].font.color.rgb = RGBColor(0, 0, 0)
    return document


def _turn(document: Any, *, sideways: bool) -> bool:
    """Start a new page if the paper lies the other way, and say whether it did."""
    wanted = WD_ORIENT.LANDSCAPE if sideways else WD_ORIENT.PORTRAIT
    if document.sections[-1].orientation == wanted:
        return False
    page = document.add_section()
    page.orientation, page.page_width, page.page_height = wanted, page.page_height, page.page_width
    return True


def _write(document: Any, markdown: str, style: str | None = None) -> Any:
    paragraph = None
    for pieces in styled_paragraphs(markdown):
        paragraph = document.add_paragraph()
        paragraph._p.style = style  # by name, python-docx would search every style each time
        for words, bold, italic in pieces:
            run = paragraph.add_run(_NOT_IN_XML.sub(" ", words))
            run.bold, run.italic = bold or None, italic or None
    return paragraph


def _table(document: Any, rows: list[list[str]], is_number: list[bool], caption: str = "") -> None:
    """The first row is the header, which repeats on each page."""
    # A column needs room for its longest word, so that no number breaks, and would like more.
    columns = list(zip(*rows, strict=True))
    needs = np.array([max(map(len, ["x", *" ".join(column).split()])) for column in columns])
    needs = np.minimum(needs, 20 + needs // 4)  # a long name has narrow letters too, and may wrap
    likes = np.maximum(needs, [min(max(map(len, column[1:]), default=0), 60) for column in columns])
    room = _TEXT_WIDTH - _PADDING * len(columns)
    sideways = room < needs.sum() * _LETTER * 6.5
    _turn(document, sideways=sideways)
    room += (_LONG - _SHORT) * sideways
    points = np.clip(room / _LETTER // needs.sum(), 5, 9)
    spare = np.clip((room / _LETTER / points - needs.sum()) / max((likes - needs).sum(), 1), 0, 1)
    if caption:
        _write(document, caption, "Caption").paragraph_format.keep_with_next = True
    table = document.add_table(1, len(columns))
    table.autofit, table._tbl.tblStyle_val = False, "TableGrid"
    for column, letters in zip(table.columns, needs + spare * (likes - needs), strict=True):
        column.width = column.cells[0].width = Mm(_PADDING + letters * _LETTER * points)
    # Copying one styled row is several times as fast as styling each cell.
    first = table.rows[0]
    first._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
    for cell, right in zip(first.cells, is_number, strict=True):
        cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if right else None
        cell.paragraphs[0].paragraph_format.keep_with_next = len(rows) <= 20
        cell.paragraphs[0].add_run(" ").font.size = Pt(points)
    table._tbl.extend(deepcopy(first._tr) for _ in rows[1:])
    for node, words in zip(table._tbl.iter("{*}t"), chain(*rows), strict=True):
        node.text = _NOT_IN_XML.sub(" ", words)
    first._tr.trPr.append(OxmlElement("w:tblHeader"))
    for top, bottom in zip(first.cells, table.rows[-1].cells, strict=True):
        top.paragraphs[0].runs[0].bold = True
        bottom.paragraphs[0].paragraph_format.keep_with_next = False
