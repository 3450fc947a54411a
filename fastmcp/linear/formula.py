"""From the text of a formula to its terms. Nothing is evaluated here.

Formulaic parses the operators. Column names and quoted text are first swapped for placeholders, so any name will do,
a column may share its name with a function, and no text of the user's is ever spliced into code.
"""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastmcp._core import checks

MOST_CHARACTERS = 20_000
MOST_TERMS = 2000
_MOST_PRODUCTS = 200_000  # pairs of terms that are multiplied out in one formula

CODINGS = "Treatment", "Sum", "Helmert", "Diff", "Poly", "contr.treatment", "contr.sum", "contr.helmert", "contr.poly"
_NO_COLUMNS = frozenset({"True", "False", "None", "and", "or", "not", "in", "is", "if", "else", "np.pi", "np.e"})
_TEXT = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LEXEME = re.compile(
    rf"`(?P<quoted>[^`]*)`|Q\(\s*(?P<q>{_TEXT})\s*\)|(?P<text>{_TEXT})|(?P<word>[\w.]+)(?P<next>\s*\(|\s*=(?!=))?|\^"
)
_NUMBER = re.compile(r"\.|(\d+\.?\d*|\.\d+)([eE]\d*)?")
_PLACEHOLDER = re.compile(r"\b_[ct]\d+_\b")

_Terms: TypeAlias = dict[frozenset[str], tuple[str, ...]]  # an ordered set, in which a:b is b:a


@dataclass(frozen=True, eq=False)
class Expression:
    """What operators join: a column, or a function of columns."""

    name: str  # as tables show it
    code: str  # Python, on placeholders
    columns: Mapping[str, str]  # placeholder: column
    texts: Mapping[str, str]  # placeholder: quoted text

    @property
    def is_column(self) -> bool:
        return self.code in self.columns

    @property
    def declared_factor(self) -> str | None:
        """The column x of C(x, ...)."""
        match = re.match(r"(?:C|factor)\((\w+)[,)]", self.code)
        return self.columns.get(match[1]) if match else None


Term: TypeAlias = tuple[Expression, ...]  # their product; the intercept has none


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: Expression | None
    terms: tuple[Term, ...]  # the intercept, main effects, interactions of two, and so on

    @property
    def predictors(self) -> list[Expression]:
        return list(dict.fromkeys(expression for term in self.terms for expression in term))


def term_name(term: Term) -> str:
    return ":".join(expression.name for expression in term) or "Intercept"


def columns_of(expressions: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(name for expression in expressions for name in expression.columns.values()))


def parse(text: str, columns: Sequence[str] = ()) -> Formula:
    """Expand a formula into its terms. A dot stands for those `columns` that its left side does not use."""
    if not isinstance(text, str):
        raise ValueError(f"the formula must be text such as 'y ~ a * b', not a {type(text).__name__}")
    checks.count("the length of the formula", len(text), least=0, most=MOST_CHARACTERS)
    names = _Placeholders()
    tree = _tree(text, names.hide(text))
    sides = list(tree.args) if hasattr(tree, "operator") and tree.operator.symbol == "~" else [tree]
    response = None
    if len(sides) == 2:
        if hasattr(sides[0], "operator") or sides[0].kind.value == "value":
            raise ValueError(
                f"the left side of {text!r} must be one response; write I(y1 - y2) for arithmetic, or give y= a batch"
            )
        response = names.expression(sides[0].token)
    used = columns_of([response] if response else [])
    products = _Expansion(text, [names.column(name) for name in columns if name not in used]).terms(sides[-1])
    expressions = {code: names.expression(code) for code in dict.fromkeys(c for own in products for c in own)}
    if not products:
        raise ValueError(f"the formula {text!r} has no terms")
    if response and response.code in expressions:
        raise ValueError(f"{response.name!r} is on both sides of the formula")
    return Formula(text, response, tuple(tuple(map(expressions.__getitem__, own)) for own in sorted(products, key=len)))


def read_expression(code: str) -> Expression:
    """Read one expression of another library's formula."""
    names = _Placeholders()
    return names.expression(names.hide(code))


class _Placeholders:
    """Swaps each column's name for _c0_, _c1_ and so on, and each quoted text for _t0_ and so on, and back."""

    def __init__(self) -> None:
        self.columns: dict[str, str] = {}  # column: placeholder
        self.originals: dict[str, str] = {}  # placeholder: column or text

    def column(self, name: str) -> str:
        placeholder = self.columns.setdefault(name, f"_c{len(self.columns)}_")
        self.originals[placeholder] = name
        return placeholder

    def hide(self, text: str) -> str:
        try:
            return _LEXEME.sub(self._replacement, text)
        except SyntaxError as error:
            raise ValueError(f"the formula {text!r} cannot be read: {error.msg}") from None

    def _replacement(self, match: re.Match[str]) -> str:
        if match["quoted"] is not None or match["q"]:
            return self.column(ast.literal_eval(match["q"]) if match["q"] else match["quoted"])
        if match["text"]:
            text = ast.literal_eval(match["text"])
            known = (key for key, own in self.originals.items() if own == text and key[1] == "t")
            placeholder = next(known, f"_t{len(self.originals)}_")
            self.originals[placeholder] = text
            return placeholder
        word, following = match["word"], match["next"]
        if word is None:
            return "**"  # R's power, which Python would take for exclusive or
        if _NUMBER.fullmatch(word) or word in _NO_COLUMNS or word.startswith("."):
            return match[0]
        if following is None:
            return self.column(word)
        word = "factor" if word == "as.factor" else word
        owner, dot, method = word.rpartition(".")
        is_function = not owner or word.partition(".")[0] in ("np", "contr")
        return (word if is_function else self.column(owner) + dot + method) + following.lstrip()

    def expression(self, code: str) -> Expression:
        try:
            tree = ast.parse(code.strip(), mode="eval")
            self._name_codings(tree)
            code = ast.unparse(tree)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"{self._shown(code)!r} in the formula cannot be read") from None
        own = {key: self.originals[key] for key in _PLACEHOLDER.findall(code) if key in self.originals}
        columns = {key: name for key, name in own.items() if key[1] == "c"}
        if not columns:
            raise ValueError(f"{self._shown(code)} in the formula uses no column; put a column's name in backquotes")
        texts = {key: text for key, text in own.items() if key not in columns}
        return Expression(columns.get(code, self._shown(code)), code, columns, texts)

    def _name_codings(self, tree: ast.AST) -> None:
        """Put back the names of codings, which were taken for columns: in C(a, Sum), Sum is none."""
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "C":
                for node in [*call.args[1:], *(keyword.value for keyword in call.keywords)]:
                    if (
                        isinstance(node, ast.Name)
                        and node.id.startswith("_c")
                        and self.originals.get(node.id) in CODINGS
                    ):
                        node.id = self.originals[node.id]

    def _shown(self, code: str) -> str:
        def original(match: re.Match[str]) -> str:
            own = self.originals.get(match[0], match[0])
            if match[0][1] == "t":
                return repr(own)
            return own if own.replace(".", "_").isidentifier() else f"`{own}`"

        return _PLACEHOLDER.sub(original, code)


def _tree(text: str, hidden: str) -> Any:
    """Formulaic's syntax tree of `hidden`, which is the text with its placeholders."""
    parser = checks.optional_module("formulaic.parser", "formula").DefaultFormulaParser()
    errors = checks.optional_module("formulaic.errors", "formula")
    if not hidden.rpartition("~")[2].strip():
        raise ValueError(f"the formula {text!r} has no right side")
    try:
        return parser.get_ast(hidden)
    except (errors.FormulaicError, SyntaxError, ValueError, LookupError, RecursionError, MemoryError) as error:
        if "|" in hidden:
            raise _no_bars(text) from None
        cause = _PLACEHOLDER.sub("...", str(getattr(error, "msg", error)).partition("\n")[0])
        raise ValueError(f"the formula {text!r} cannot be read: {cause}") from None


def _no_bars(text: str) -> ValueError:
    return ValueError(
        f"the formula {text!r} has a |, but a linear model has no random effects; "
        "make them fixed, or give marginal_means a fit of statsmodels' mixedlm"
    )


class _Expansion:
    """Wilkinson and Rogers' algebra, within limits. Formulaic's own would list all 3^40 products of (a + b + c)^40."""

    def __init__(self, text: str, dot: list[str]) -> None:
        self.text = text
        self.dot = dot
        self.products = 0

    def terms(self, tree: Any) -> list[tuple[str, ...]]:
        nodes = [tree]  # parents first, as a long sum is too deep for recursion
        for node in nodes:
            nodes.extend(getattr(node, "args", ()))
        found: dict[int, _Terms] = {}
        for node in reversed(nodes):
            if hasattr(node, "operator"):
                found[id(node)] = self._limited(self._apply(node, [found[id(arg)] for arg in node.args]))
            else:
                found[id(node)] = _term_set([() if node.token == "1" else (node.token,)])
        drops_intercept = any(
            hasattr(node, "operator") and node.operator.symbol == "-" and frozenset() in found[id(node.args[-1])]
            for node in nodes
        )
        if drops_intercept and frozenset() in found[id(tree)]:
            raise ValueError(
                f"the formula {self.text!r} both drops the intercept and keeps it; write 0 or - 1 outside "
                "parentheses, or I(x - 1) for arithmetic"
            )
        return list(found[id(tree)].values())

    def _apply(self, node: Any, operands: list[_Terms]) -> _Terms:
        match node.operator.symbol, operands:
            case ".", []:
                return _term_set((code,) for code in self.dot)
            case "+", [only]:
                return only
            case "-", [_]:
                return {}
            case "+", [left, right]:
                return _union(left, right)
            case "-", [left, right]:
                return {key: term for key, term in left.items() if key not in right}
            case ":", [left, right]:
                return self._product(left, right)
            case "*", [left, right]:
                return _union(_union(left, right), self._product(left, right))
            case ("/", [outer, inner]) | ("in", [inner, outer]):
                whole = _term_set([tuple(dict.fromkeys(code for term in outer.values() for code in term))])
                return _union(outer, self._product(whole, inner))
            case "**", [base, _]:
                return self._power(base, getattr(node.args[1], "token", ""))
        raise _no_bars(self.text)

    def _product(self, left: _Terms, right: _Terms) -> _Terms:
        self.products += len(left) * len(right)
        if self.products > _MOST_PRODUCTS:
            raise self._too_many()
        return _term_set(tuple(dict.fromkeys(one + other)) for one in left.values() for other in right.values())

    def _power(self, base: _Terms, exponent: str) -> _Terms:
        if not re.fullmatch(r"[1-9]\d?", exponent):
            raise ValueError(
                f"a power of terms must be a whole number from 1 to 99 in {self.text!r}; x^0.5 is I(x^0.5)"
            )
        if len(base) == 1:
            raise ValueError(f"a power of one term is that term in {self.text!r}; write I(x^2) for the square of x")
        terms = base
        for _ in range(min(int(exponent), len(base)) - 1):
            terms = self._limited(_union(terms, self._product(terms, base)))
        return terms

    def _limited(self, terms: _Terms) -> _Terms:
        if len(terms) > MOST_TERMS:
            raise self._too_many()
        return terms

    def _too_many(self) -> ValueError:
        return ValueError(f"the formula {self.text!r} expands past the limit of {MOST_TERMS:,} terms")


def _term_set(terms: Iterable[tuple[str, ...]]) -> _Terms:
    found: _Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return found


def _union(left: _Terms, right: _Terms) -> _Terms:
    return left | right | left  # the left's order and spelling
