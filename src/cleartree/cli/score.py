"""`cleartree score`."""

from typing import Annotated, Any

from typer import Argument, Option

from cleartree._support.errors import OptionError
from cleartree._support.text import listed
from cleartree.cli import options as shared
from cleartree.cli.output import notify, print_result

_USAGE = "Give DATA with --actual and --predicted or --risk, or else --tp, --fn, --fp and --tn"


@shared.with_flags
def command(
    *,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table of actual and predicted labels.")
    ] = None,
    actual: Annotated[str | None, Option(metavar="COLUMN", help="The true labels.")] = None,
    predicted: Annotated[str | None, Option(metavar="COLUMN", help="The classifier's labels.")] = None,
    risk: Annotated[
        str | None, Option(metavar="COLUMN", help="Its probability of the positive class, from 0 to 1.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Sampling weights.")] = None,
    frequency: Annotated[
        str | None, Option(metavar="COLUMN", help="How many people each row stands for.")
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="LABEL", help="The class of interest. Several labels merge.")
    ] = None,
    tp: Annotated[int | None, Option(metavar="N", help="True positives: cases found.")] = None,
    fn: Annotated[int | None, Option(metavar="N", help="False negatives: cases missed.")] = None,
    fp: Annotated[int | None, Option(metavar="N", help="False positives: false alarms.")] = None,
    tn: Annotated[int | None, Option(metavar="N", help="True negatives: others rightly cleared.")] = None,
    json: shared.Json = False,
    reading: shared.Reading,
) -> None:
    """Score any classifier, from its labels, its risks or four counts."""
    from cleartree.data.notices import Notices
    from cleartree.options.fit import ReadOptions
    from cleartree.validation import ConfusionMatrix, Evaluation
    from cleartree.validation.scored_table import ScoredColumns, score_table

    counts: dict[str, Any] = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    by_counts = any(count is not None for count in counts.values())
    if by_counts and (data or actual or predicted or risk or weight or frequency or positive):
        raise OptionError(f"{_USAGE}, but not both.")
    needed = {f"--{name}": count for name, count in counts.items()}
    needed = needed if by_counts else {"DATA": data, "--actual": actual, "--predicted": predicted or risk}
    if missing := [name for name, value in needed.items() if value is None]:
        raise OptionError(f"{_USAGE}. Missing: {listed(missing)}.")
    scores: ConfusionMatrix | Evaluation
    if by_counts:
        scores = ConfusionMatrix.from_counts(**counts)
    else:
        columns, notices = ScoredColumns(str(actual), predicted, risk, weight, frequency), Notices()
        scores = score_table(str(data), columns, positive or [], ReadOptions(**reading), notices)
        notify(notices)
    print_result(scores, as_json=json)
