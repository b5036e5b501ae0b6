from nbformat.v4 import new_output

from survmark.publish.book.layout import laid_out
from survmark.publish.chapters import BookPage, Chapter
from survmark.publish.markup import inline_html
from survmark.publish.results import Results


def test_a_link_in_a_caption_leads_to_the_built_page(tiny_chapter):
    page = BookPage(chapter=Chapter(tiny_chapter), page="tiny")
    notebook = page.chapter.read()
    caption = inline_html("[a](../glossary.md#risk) [b](qpcr.ipynb) [c](https://example.org/a.md)")
    notebook.cells[-1].outputs = [new_output("display_data", {"text/html": caption})]
    shown = laid_out(page, notebook, Results()).cells[-2].outputs[0].data["text/html"]
    assert shown == caption.replace("glossary.md", "glossary.html").replace(".ipynb", ".html")


def test_the_code_on_a_page_is_the_code_that_ran(tiny_chapter):
    page = BookPage(chapter=Chapter(tiny_chapter), page="tiny")

    def code(notebook):
        return [cell.source for cell in notebook.cells if cell.cell_type == "code"]

    assert code(laid_out(page, page.chapter.read(), Results())) == code(page.chapter.read())
