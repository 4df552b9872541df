"""A result gives blocks once, and two renderers lay them out: one for a terminal and one for a page."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from cleartree.document.blocks import Block


class Document:
    """A result that prints, and that shows itself in a notebook."""

    __slots__ = ()
    _is_wide: ClassVar[bool] = False  # Whether it takes the terminal's width, or keeps to 80 columns.

    @abstractmethod
    def _blocks(self) -> Sequence[Block]: ...

    def __str__(self) -> str:
        from cleartree.document.terminal import text_of

        return text_of(self._blocks(), wide=self._is_wide)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from cleartree.document.html import notebook_html

        return notebook_html(self._blocks())
