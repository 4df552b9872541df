"""The nodes that one picture shows, and how they hang together."""

from cleartree._support.arrays import Array
from cleartree.explain.questions import Outline, Wording


class Shown:
    """An `Outline` from `root` down, with each node's branches, parent and depth as they are drawn."""

    def __init__(
        self, words: Wording, cut: Array | None = None, root: int = 0, *, joined: bool | Array = True
    ) -> None:
        self.words, self.root = words, root
        self.nodes: list[int] = []  # Each before those under it, in reading order.
        self.branches: dict[int, list[int]] = {}
        self.parent: dict[int, int] = {}
        self.depth = {root: 0}
        outline, waiting = Outline(words, cut, joined=joined), [root]
        while waiting:
            self.nodes.append(node := waiting.pop())
            if outline.is_end[node]:
                continue
            children = list(outline.answers(node, most_levels=1))
            self.branches[node] = children
            self.parent |= dict.fromkeys(children, node)
            self.depth |= dict.fromkeys(children, self.depth[node] + 1)
            waiting += reversed(children)

    @property
    def ends(self) -> list[int]:
        return [node for node in self.nodes if node not in self.branches]

    @property
    def cut_off(self) -> list[int]:
        """The ends that are not leaves."""
        return [node for node in self.ends if not self.words.nodes.is_leaf[node]]

    @property
    def tiers(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(max(self.depth.values()) + 1)]
        for node in self.nodes:
            found[self.depth[node]].append(node)
        return found

    def splits(self, node: int) -> list[int]:
        """The tree's own splits that make up the node's question, itself first. An end has none."""
        children, found = set(self.branches.get(node, [node])), []
        waiting = [node]
        while waiting:
            if (split := waiting.pop()) not in children:
                found.append(split)
                waiting += [int(self.words.nodes.right[split]), split + 1]
        return found
