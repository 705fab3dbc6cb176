"""A blueprint as its author writes it, before it meets a bank."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from constraints.bank.table import NUMBER
from constraints.blueprint.limits import Theta, as_list
from constraints.blueprint.rules import AnyRule
from equating.base import Settings

MAX_FORMS = 2_000
MAX_LENGTH = 5_000


class Sets(Settings):
    """Items that share a stimulus or case."""

    column: str
    items: tuple[PositiveInt, PositiveInt] | None = None  # how many a form takes from a set; None is all
    max_uses: PositiveInt | None = None

    @field_validator("items", mode="before")
    @classmethod
    def _all_or_range(cls, value: Any) -> Any:
        if value in ("all", None):
            return None
        return value if isinstance(value, list | tuple) else (value, value)

    @field_validator("items")
    @classmethod
    def _rises(cls, value: tuple[int, int] | None) -> tuple[int, int] | None:
        if value and value[0] > value[1]:
            raise ValueError("write the fewest first, as in [6, 8]")
        return value


class Reuse(Settings):
    max_uses: PositiveInt = 1
    max_overlap: NonNegativeInt | None = None


class Window(Settings):
    """The highest form minus the lowest, at each theta."""

    at: Annotated[tuple[Theta, ...], BeforeValidator(as_list), Field(min_length=1)] = ("cut",)
    within: NonNegativeFloat


class Parallel(Settings):
    expected_score: Window | None = None
    information: Window | None = None
    raw_cut: Literal["same"] | None = None


class Blueprint(Settings):
    forms: int = Field(default=1, ge=1, le=MAX_FORMS)
    length: int = Field(ge=1, le=MAX_LENGTH)
    cut: dict[str, float] = Field(min_length=1)
    sets: Sets | None = None
    reuse: Reuse = Reuse()
    parallel: Parallel = Parallel()
    objective: Literal["maximin"] = "maximin"
    rules: tuple[AnyRule, ...] = ()

    @field_validator("forms", mode="before")
    @classmethod
    def _a_number(cls, value: Any) -> Any:
        if value == "max":
            raise ValueError("this version needs a number of forms, and cannot find the most that a bank supports")
        return value

    @field_validator("cut", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            raise ValueError("name several cuts, as in {Basic: -0.9, Proficient: 0.1}")
        return value if isinstance(value, dict) else {"cut": value}

    @field_validator("cut")
    @classmethod
    def _rising(cls, cuts: dict[str, float]) -> dict[str, float]:
        if len(set(cuts.values())) < len(cuts):
            raise ValueError("two cuts have the same theta")
        if any(NUMBER.fullmatch(name) or (name == "cut" and len(cuts) > 1) for name in cuts):
            raise ValueError("a cut's name must not be a number or the word cut; write Level 2, say")
        return dict(sorted(cuts.items(), key=lambda cut: cut[1]))
