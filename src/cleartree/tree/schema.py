"""What a model knows about its columns, so that it reads a later table as it read the first."""

from collections.abc import Sequence
from dataclasses import dataclass

from cleartree._support.text import listed
from cleartree.tree.column import Column  # Released pickles also look for it here.

Label = str | int | float | bool

SEVERAL = "several"
BLANK = ""  # Among the levels of a status, it gives missing cells a class.


@dataclass(frozen=True)
class Target:
    """What to predict. Where there are classes, each of `column.levels` belongs to one.

    An outcome that takes several columns, such as a time and an event, has a plain target for each in
    `parts`, and its rows have a number for each. Its own `column` then only gives it a name.
    """

    column: Column
    classes: tuple[Label, ...] = ()  # What `predict` returns, in the order of `predict_proba`.
    class_names: tuple[str, ...] = ()  # What a reader sees: codebook labels, or the classes as text.
    class_of_level: tuple[int, ...] = ()
    class_of_others: int | None = None  # Where an unseen label belongs, if one class is "the rest".
    positive: int | None = None  # The class of interest; set exactly when there are two classes.
    outcome: str = ""  # The name of the task, unless it is plain classification or regression.
    parts: tuple["Target", ...] = ()

    @staticmethod
    def of_all(targets: Sequence["Target"]) -> "Target":
        """The one target that is given, or several as one."""
        if len(targets) == 1:
            return targets[0]
        return Target(
            Column(listed([each.column.name for each in targets])), outcome=SEVERAL, parts=(*targets,)
        )

    @property
    def task(self) -> str:
        """As users know it: ordered classes and several of them are classification too."""
        first = self.predicted[0]
        return "classification" if first.classes else first.outcome or "regression"

    @property
    def read(self) -> tuple["Target", ...]:
        """A plain target for each column that is read from a table."""
        return self.parts or (self,)

    @property
    def entry(self) -> Column | None:
        """The column of the times at which rows came under observation, if there is one."""
        return self.parts[2].column if self.outcome == "survival" and len(self.parts) > 2 else None

    @property
    def predicted(self) -> tuple["Target", ...]:
        """The targets whose values stand side by side in the nodes."""
        return self.parts if self.outcome == SEVERAL else (self,)


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    target: Target
    weight: Column | None = None
    group: Column | None = None
    named: bool = True  # False for a tree grown from a bare array, whose columns go by position.
    had_header: bool = True  # False for a tree grown from a text file with no header.
    frequency: Column | None = None
    costs: tuple[Column, ...] = ()  # Those that give costs by row.
