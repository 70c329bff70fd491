"""A Markdown extension that typesets the formulas found by Arithmatex as MathML, which needs no script to display."""

import html
import re

from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from math_core import LatexToMathML

FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
PRIMED = re.compile(r"<msup>(<mi>[^<]+</mi>)<mo>′</mo></msup>")


class Typesetter(Postprocessor):
    def run(self, text: str) -> str:
        return FORMULA.sub(_typeset, text)


def _typeset(formula: re.Match[str]) -> str:
    tag, latex = formula.groups()
    mathml = LatexToMathML().convert_with_local_state(html.unescape(latex), displaystyle=tag == "div")
    mathml = PRIMED.sub(r"<mrow>\1<mi>′</mi></mrow>", mathml)  # Chromium would raise the raised glyph again
    return f'<{tag} class="formula">{mathml}</{tag}>'


class MathML(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.postprocessors.register(Typesetter(md), "mathml", 5)


def makeExtension() -> MathML:
    return MathML()
