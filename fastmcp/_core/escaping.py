"""Writes a label so that Markdown or LaTeX prints it as the text that it is."""

import re
import unicodedata

from fastmcp._core.results import printable

_GREEK = "αβγδζηθικμνξπρστυχψωΓΔΘΞΠΣΥΦΨΩ"


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1]
    return "\\" + (name.capitalize() if letter.isupper() else name.lower())


# pdfLaTeX takes accented Latin letters as they are, but stops at these.
_LATEX_MATH = {
    **{letter: _greek_command(letter) for letter in _GREEK},
    **{"ε": r"\varepsilon", "λ": r"\lambda", "Λ": r"\Lambda", "φ": r"\varphi"},
    **{"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "√": r"\surd", "\N{MINUS SIGN}": "-"},
    **{subscript: f"{{}}_{digit}" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
_LATEX = {
    **{character: rf"\ensuremath{{{command}}}" for character, command in _LATEX_MATH.items()},
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",  # it would turn a ! or a ? before it upside down
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ these two would be read as its options
    "*": "{*}",
    "]": "{]}",
    "†": r"\dag{}",
}


def escape_latex(text: str) -> str:
    escaped = printable(text).translate(str.maketrans(_LATEX))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would join into a dash


def escape_markdown(text: str) -> str:
    # An underscore inside a word is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$^]|(?<![^\W_])_|_(?![^\W_])|^#", r"\\\g<0>", printable(text))
