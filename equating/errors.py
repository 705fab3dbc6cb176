"""Bad input, reported all at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_LISTED = 10


class InputError(ValueError):
    """Input that cannot be used. Each of `problems` names a place, a cause and a likely mend."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NotConverged(InputError):
    """Estimates were asked for that a calibration did not reach."""


class Problems:
    """Collects problems, so that one run reports them all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, problem: str) -> None:
        self.found.append(problem)

    def add_each(self, problems: Iterable[str]) -> None:
        """Add problems of one kind: the first few, and a count of the rest."""
        listed = list(problems)
        self.found += listed[:_LISTED]
        if len(listed) > _LISTED:
            self.found[-1] += f" (and {len(listed) - _LISTED:,} more like this)"

    @contextmanager
    def at(self, place: str = "") -> Iterator[None]:
        """Keep the problems that the block raises, under this place, and go on."""
        try:
            yield
        except InputError as error:
            self.found += [f"{place}: {problem}" if place else problem for problem in error.problems]

    def check(self) -> None:
        if self.found:
            raise InputError(*dict.fromkeys(self.found))


def suggest(name: str, known: Iterable[str]) -> str:
    """The mend for an unknown name: its nearest match, or the choices."""
    choices = {choice.casefold(): choice for choice in known if choice}
    unpadded = {choice.lstrip("0"): choice for choice in choices.values()}
    if name.lstrip("0") in unpadded:
        return f"did you mean {unpadded[name.lstrip('0')]!r}?"
    if near := get_close_matches(name.casefold(), choices, n=1):
        return f"did you mean {choices[near[0]]!r}?"
    listed = ", ".join(list(choices.values())[: 2 * _LISTED])
    return f"choose from {listed}{', …' if len(choices) > 2 * _LISTED else ''}" if choices else "there is none"


def some(names: Iterable[object]) -> str:
    """The first few, and a count of the rest."""
    listed = list(map(str, names))
    return ", ".join(listed[:_LISTED]) + f" and {len(listed) - _LISTED:,} more" * (len(listed) > _LISTED)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
