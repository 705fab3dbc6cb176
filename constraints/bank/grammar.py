"""The grammar of filters, and what each of its phrases matches."""

import operator
import re
from functools import cache, reduce

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark.exceptions import VisitError

from constraints.bank.table import NUMBER, Table
from equating.base import Mask
from equating.errors import InputError, Problems

MAX_DEPTH = 50

_GRAMMAR = r"""
?start: any
?any: all (("or"i | "|") all)*
?all: term (("and"i | "&") term)*
?term: "not"i term -> negate
     | "(" any ")"
     | column ("==" | "=") _value -> among
     | column ("!=" | "<>") _value -> outside
     | column "in"i _list -> among
     | column "not"i "in"i _list -> outside
     | column ORDER NUMBER -> compare
     | column "is"i "blank"i -> blank
     | column "is"i "not"i "blank"i -> filled
_list: "[" _value ("," _value)* ","? "]" | "(" _value ("," _value)* ","? ")"
_value: NUMBER | TEXT
column: NAME | QUOTED_NAME
ORDER: /<=|>=|<(?!>)|>/
NAME: /[^\W\d][\w.]*/
QUOTED_NAME: /`[^`]+`/
TEXT: /'[^']*'|"[^"]*"|‘[^’]*’|“[^”]*”/
NUMBER: /[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
%ignore /\s+/
"""
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def matching(table: Table, where: str) -> Mask:
    try:
        tree = _parser().parse(where)
    except UnexpectedInput as error:
        raise InputError(
            f"the filter {where!r} cannot be read at character {error.column}; "
            "quote text, as in status == 'active' and b > 1"
        ) from None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if not isinstance(child, Token)]
    if level:
        raise InputError(f"the filter nests deeper than {MAX_DEPTH} levels")
    matcher = _Matcher(table)
    try:
        mask = matcher.transform(tree)
    except VisitError as error:
        raise error.orig_exc from None
    matcher.problems.check()
    return mask


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _whole(number: str) -> str:
    """`1.0` is the number 1 as some programs save it; `1.10` and `007` are codes of their own."""
    return re.sub(r"\.0*$", "", number.removeprefix("+"))


@v_args(inline=True)
class _Matcher(Transformer[Token, Mask]):
    def __init__(self, table: Table) -> None:
        super().__init__()
        self.table = table
        self.problems = Problems()
        self.nothing = np.zeros(len(table), dtype=bool)

    def any(self, *masks: Mask) -> Mask:
        return reduce(operator.or_, masks)

    def all(self, *masks: Mask) -> Mask:
        return reduce(operator.and_, masks)

    def negate(self, mask: Mask) -> Mask:
        return ~mask

    def column(self, name: Token) -> str:
        return name.strip("`")

    def among(self, column: str, *values: Token) -> Mask:
        with self.problems.at():
            texts = [value[1:-1].strip() for value in values if value.type == "TEXT"]
            self.table.require_categories(column, texts)
            return self.table.tagged(column, texts + self._spellings(column, values))
        return self.nothing

    def outside(self, column: str, *values: Token) -> Mask:
        return ~self.among(column, *values)

    def compare(self, column: str, order: Token, number: Token) -> Mask:
        with self.problems.at():
            return np.asarray(_ORDER[order](self.table.numbers(column), float(number)))
        return self.nothing

    def blank(self, column: str) -> Mask:
        return self.among(column, Token("TEXT", "''"))

    def filled(self, column: str) -> Mask:
        return ~self.blank(column)

    def _spellings(self, column: str, values: tuple[Token, ...]) -> list[str]:
        """The cells that unquoted numbers stand for."""
        wanted = {_whole(value) for value in values if value.type == "NUMBER"}
        if not wanted:
            return []
        known = [cell for cell in self.table.values(column) if cell]
        numeric = [cell for cell in known if NUMBER.fullmatch(cell)]
        if known and not numeric:
            self.table.require_categories(column, sorted(wanted))
        by_value = {float(cell): cell for cell in numeric}
        for number in sorted(wanted.difference(map(_whole, numeric))):
            if float(number) in by_value:
                raise InputError(f"no item has {column} {number!r}; did you mean {by_value[float(number)]!r}?")
        return [cell for cell in numeric if _whole(cell) in wanted]
