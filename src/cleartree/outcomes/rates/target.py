"""Reading a count of events and its exposure."""

from dataclasses import replace

from cleartree._support.errors import DataError
from cleartree.data.infer.plan import TargetSource
from cleartree.outcomes.composite.target import check_joined, joined, never_negative, second_column
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.tree.schema import Target


class RateReading(TargetReading):
    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=0)

    @staticmethod
    def target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "exposure", ("task", "positive", "negative"))) is None:
            return None
        count, exposure = (
            never_negative(source.name, source, "count"),
            never_negative(name, source, "exposure"),
        )
        if not source.profiles[source.name].numbers.high:
            raise DataError(f"There are no events: {source.name!r} is 0 in every row, so every rate is 0.")
        if not (numbers := source.profiles[name].numbers).high:
            raise DataError(f"The exposure {name!r} is 0 in every row, so there is no rate.")
        if not numbers.low:
            source.inference.notices.add(
                f"A row whose {name!r} is 0 has no rate, so it is skipped along with any events in it, as if "
                "its exposure were missing."
            )
        column = replace(exposure.column, missing_markers=(*exposure.column.missing_markers, "0"))
        return joined("rate", count, Target(column))
