"""The one rule by which a study's claim is judged against what a chapter found."""

from math import inf, isnan

from survmark.metrics.estimate import Estimate
from survmark.publish.markup import grid_html
from survmark.publish.results import Claim, Verdict

#: An estimate with its 95% limits, an exact number such as a count, or nothing.
Found = Estimate | tuple[float, float, float] | float | None

RULE = (
    "Each claim has a *bar*: half of the published gain or, where no size was published, the limit "
    "in its row. A claim **does not hold** if the whole 95% interval misses the bar. It **holds** "
    "if the estimate reaches the bar, and the interval is wholly above zero gain, or within "
    "the limit. Anything else is **unclear**: the evidence is too little, which does not make the "
    "claim false."
)


def judged(
    claim: str,
    published: str,
    found: Found,
    *,
    gain: float | None = None,
    at_least: float = -inf,
    at_most: float = inf,
    measure: str = "",
    spec: str = "+.3f",
    note: str = "",
) -> Claim:
    """Judge a claim by ``RULE``. Give either ``gain``, or one or both limits.

    Args:
        claim: What the study says, as a sentence without its full stop. Text is Markdown.
        published: The study's figure, or where it makes the claim.
        found: An ``Estimate`` or ``(value, low, high)``; a lone number if it is exact; or
            ``None`` if this run cannot test the claim.
        gain: The published gain, on the scale of ``found``, where 0 is no gain.
        at_least: The claim is that the true value is at least this.
        at_most: The claim is that it is at most this.
        measure: What was estimated, such as "Gain in C".
        spec: The format of the numbers.
        note: More about the finding. With nothing found, the reason, which is required.
    """
    value, low, high = limits(found)
    if isnan(value + low + high):
        if found is None and not note:
            raise ValueError("A claim that cannot be tested needs its reason, as note.")
        reason = note if found is None else "These patients give no estimate"
        return Claim(claim=claim, published=published, found=reason, verdict="not testable")
    if (gain is None) == (at_least == -inf and at_most == inf) or not (gain is None or gain > 0):
        raise ValueError("Give either a published gain above 0, or at_least, at_most or both.")

    floor, bar = (at_least, at_least) if gain is None else (0.0, gain / 2)
    verdict: Verdict = "unclear"
    if high < bar or low > at_most:
        verdict = "does not hold"
    elif value >= bar and low >= floor and high <= at_most:
        verdict = "holds"

    shown = f"{measure} {value:{spec}}"
    if isinstance(found, Estimate | tuple):
        shown += f" ({low:{spec}} to {high:{spec}})"
    if gain and low > 0 and value < bar:
        shown += ". A real gain, but " + ("under" if high < bar else "perhaps under") + " the bar"
    sides = {"at least": bar, "at most": at_most}
    return Claim(
        claim=claim,
        published=published,
        found=shown.strip() + (f". {note}" if note else ""),
        bar=" and ".join(f"{side} {x:{spec}}" for side, x in sides.items() if abs(x) < inf),
        verdict=verdict,
    )


def limits(found: Found) -> tuple[float, float, float]:
    """The value and its 95% limits, which are NaN if nothing was found."""
    if isinstance(found, Estimate):
        return found.value, found.low, found.high
    if isinstance(found, tuple):
        return found
    exact = float("nan") if found is None else float(found)
    return exact, exact, exact


def claims_html(rows: list[tuple[Claim, str, str]]) -> str:
    """A table with each claim's own words, its findings and its verdict's badge."""
    cells = [
        [claim.claim, badge, claim.published + f"<br>*Bar:* {claim.bar}" * bool(claim.bar), found]
        for claim, found, badge in rows
    ]
    return grid_html(["Claim", "Verdict", "Published", "Found (95% interval)"], cells)
