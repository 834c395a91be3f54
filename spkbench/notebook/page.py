"""A notebook as one HTML page that needs no network."""

import copy
import html
import re
from pathlib import Path
from typing import Any

from jinja2 import pass_context
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from plotly.io import to_html
from pygments.formatters import HtmlFormatter

from spkbench.figures.style import CONFIG
from spkbench.notebook.running import PLOTLY_TYPE


class _MathML(IPythonRenderer):
    """Browsers draw MathML themselves, whereas Jupyter's export fetches MathJax."""

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def inline_math(self, body: str) -> str:
        return convert(body)

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(f"\\begin{{{name}}}{body}\\end{{{name}}}")


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context.get("cell", {}).get("attachments", {})
        renderer = _MathML(escape=False, attachments=attachments, exclude_anchor_links=True)
        return MarkdownWithMath(renderer=renderer).render(source)


def as_page(notebook: NotebookNode, name: str) -> str:
    notebook = copy.deepcopy(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # Figures that no browser made a picture of are drawn by the page, which then carries plotly.js.
    for number, output in enumerate(output for output in outputs if PLOTLY_TYPE in output.get("data", {})):
        figure = output.data[PLOTLY_TYPE]
        output.data = {
            "text/html": to_html(figure, CONFIG, include_plotlyjs=not number, full_html=False, validate=False)
        }
    exporter = _Exporter(template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True)
    body, _ = exporter.from_notebook_node(notebook)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    title = heading[1] if (heading := re.search(r"^# (.+)", prose, re.MULTILINE)) else name
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8") + HtmlFormatter().get_style_defs(
        ".highlight"
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{style}</style></head><body>{body}</body></html>\n"
    )
