"""Colours that differ in lightness as well as hue, so that they survive colour blindness and greyscale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cleartree._support.errors import OptionError, did_you_mean

INK, MUTED, LINE, TRACK, PAPER = "#1c2430", "#596473", "#c5ccd6", "#e9edf2", "#ffffff"
POSITIVE, NEGATIVE = "#c2451e", "#7db9e3"
CLASSES = ("#2469b3", "#f0a22e", "#4d1a40", "#2fa58c", "#c4e5f7", "#94301c")
CURVES = ("#2469b3", "#2fa58c", "#d98a00", "#c2451e", "#4d1a40")  # Each is dark enough for a thin line.
_RAMP = ("#f8e07c", "#93d092", "#3aa5ad", "#2a6fae", "#22306e")
_MOST_ORDERED = 10
RISK = ("#fdf0dc", "#f3a469", POSITIVE, "#6e1f10")  # From the lowest to the highest.


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


@lru_cache(1024)
def mixed(colour: str, other: str, share_of_other: float) -> str:
    pairs = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(own + (theirs - own) * share_of_other) for own, theirs in pairs).hex()


@dataclass(frozen=True)
class Palette:
    """The colours that a user chose, in order or by name. With none, pictures have their own."""

    in_order: tuple[str, ...] = ()
    by_name: Mapping[str, str] = field(default_factory=dict)
    is_scale: bool = False  # Whether `in_order` samples a colour map, to be spread over whatever needs it.

    def named(self, names: Sequence[Sequence[str]], usual: Sequence[str]) -> tuple[str, ...]:
        """A colour for each thing, which may have several names. `usual` is empty if they are too many."""
        if self.is_scale:
            return tuple(self.ramp(at / max(1, len(names) - 1)) for at in range(len(names))) if usual else ()
        if self.in_order:
            if len(self.in_order) < len(names):
                raise OptionError(
                    f"The picture needs {len(names)} colours, and was given {len(self.in_order)}."
                )
            return self.in_order[: len(names)]
        if not self.by_name:
            return tuple(usual)
        known = [name for aliases in names for name in aliases]
        for name in self.by_name:
            if name not in known:
                raise OptionError(f"There is no {name!r} to colour.{did_you_mean(name, known)}")
        chosen = [next(filter(None, map(self.by_name.get, aliases)), "") for aliases in names]
        return tuple(own or (usual[at] if usual else LINE) for at, own in enumerate(chosen))

    def ramp(self, position: float) -> str:
        """A place on the scale, which by default runs from light at 0 to dark at 1."""
        stops = (TRACK, *self.in_order) if len(self.in_order) == 1 else self.in_order or _RAMP
        place = min(1.0, max(0.0, position)) * (len(stops) - 1)
        stop = min(int(place), len(stops) - 2)
        return mixed(stops[stop], stops[stop + 1], place - stop)

    def steps(self) -> list[str]:
        """The scale as a key shows it."""
        return [self.ramp(step / 7) for step in range(8)]


def class_colours(count: int, order: Sequence[int] = ()) -> tuple[str, ...]:
    """By class, or none if they are too many to tell apart. Classes in an `order` run from light to dark."""
    if order and count <= _MOST_ORDERED:
        return tuple(Palette().ramp(order.index(at) / max(1, count - 1)) for at in range(count))
    return CLASSES[:count] if count <= len(CLASSES) else ()


@lru_cache(1024)
def ink_on(colour: str) -> str:
    """Black or white, whichever has the greater contrast."""
    luminance = np.dot([0.2126, 0.7152, 0.0722], [(channel / 255) ** 2.2 for channel in _channels(colour)])
    return "#000000" if luminance > 0.18 else PAPER
