"""One of several targets, taken alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.amounts.task import AMOUNTS
from cleartree.outcomes.classes.task import CLASSES
from cleartree.outcomes.protocol.learning import LeafRows, Sample
from cleartree.outcomes.protocol.task import Outcome
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target


def outcome_of_each(target: Target) -> Outcome:
    """The targets of one tree are all of one kind."""
    return CLASSES if target.parts[0].classes else AMOUNTS


def one_target(at: int, rows: Rows) -> Rows:
    return replace(rows, target=rows.target[:, at])


@dataclass(frozen=True)
class OneTarget:
    """A `Sample` with only the target at `place`."""

    rows: Sample
    place: int

    @property
    def unit(self) -> float:
        return self.rows.unit

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        return self.rows.total(nodes, lambda part: of_part(part._replace(target=part.target[:, self.place])))
