"""What every kind of rule has."""

from abc import abstractmethod

from constraints.blueprint.limits import Context, Limits
from equating.base import Settings


class Rule(Settings):
    name: str | None = None
    where: str | None = None

    @property
    def title(self) -> str:
        return self.name or self.subject + (f" where {self.where}" if self.where else "")

    @property
    @abstractmethod
    def subject(self) -> str: ...

    @abstractmethod
    def limits(self, context: Context) -> Limits: ...
