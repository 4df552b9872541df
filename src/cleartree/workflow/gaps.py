"""Whether the gaps in one of several targets would cost another too many rows, or rows of one sort."""

from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.plan import TablePlan
from cleartree.data.raw import Batch
from cleartree.data.rows import Parts, Rows
from cleartree.data.values import is_missing

_LARGE_SHARE = 0.2
_FEWEST_ROWS = 10
_BY_CHANCE = 1e-4  # How often gaps that fall at random may be called patterned.
_BANDS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # Narrow at the ends, where gaps tend to gather.


def refuse_costly_gaps(plan: TablePlan, encoder: RowEncoder, parts: Parts[Batch]) -> None:
    """A tree for several targets learns only from the rows that have them all."""
    names = [part.column.name for part in encoder.target.predicted]
    if len(names) < 2 or not parts.in_memory:  # Several targets cannot be streamed in any case.
        return
    rows = Rows.join(parts.collect(partial(_encoded, encoder)))
    gaps, weight = is_missing(rows.target), rows.total_weight
    for at, name in enumerate(names):
        has_it = ~gaps[:, at] if weight is None else ~gaps[:, at] & (weight > 0)
        lost = np.asarray(gaps[has_it].any(axis=1))
        if lost.sum() < _FEWEST_ROWS:
            continue
        columns = {name: rows.target[:, at]}
        columns |= {c.name: v for c, v in zip(plan.features, rows.features, strict=True) if v is not None}
        if np.average(lost, weights=None if weight is None else weight[has_it]) > _LARGE_SHARE:
            which = "over a fifth of its rows"
        elif guide := next((c for c in columns if _gathers(lost, columns[c][has_it], len(columns))), ""):
            which = f"rows that differ from the rest in {guide!r}"
        else:
            continue
        gappiest = names[gaps[has_it].sum(axis=0).argmax()]
        others = [other for other in names if other != name]
        raise AmbiguityError(
            f"One tree needs every target in each row, so gaps in {gappiest!r} would cost {name!r} {which}.",
            Choice(f"fit {name!r} alone", {"target": name, "drop": others}),
            otherwise="To fit them together, first remove the rows that lack one.",
        )


def _encoded(encoder: RowEncoder, batch: Batch) -> Rows:
    return encoder.encode(batch, 1, CellProblems(encoder.typed_by_hand)).rows


def _gathers(lost: Array, values: Array, columns: int) -> bool:
    """Whether some level or band of a column loses a large share of its rows, and more than chance would."""
    from scipy.special import bdtrc

    if values.dtype.kind == "f" and len(known := values[np.isfinite(values)]):
        values = np.searchsorted(np.append(np.quantile(known, _BANDS), np.inf), values)  # NaN comes last.
    band = np.unique(values, return_inverse=True)[1]
    rows, gone = np.bincount(band), np.bincount(band[lost], minlength=band.max() + 1)
    chance = bdtrc(gone - 1, rows, lost.mean())
    return bool(((gone > _LARGE_SHARE * rows) & (chance < _BY_CHANCE / (columns * len(rows)))).any())
