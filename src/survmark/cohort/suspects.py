"""Stop at cells that can be read, but probably do not mean what they seem to."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from survmark.cohort.cells import bad_cell, key, label
from survmark.cohort.names import listing

_NINES = [10.0**digits - 1 for digits in range(2, 10)]
_HIGH = [n + d for n in _NINES for d in (0, -1, -2, 0.9, 0.99)]
_HIGH += [n / 9 * digit for n in _NINES for digit in (6, 7, 8)]
_CODES = np.array([8, 9, *_HIGH, *range(-9, 0), *np.negative(_HIGH), -100, -1000])
_MANY_COLUMNS = 100  # among more, some column ends in a stray 9 or 99 by chance

_SHORT = {"positive": "+", "pos": "+", "negative": "-", "neg": "-"}
_SHORT |= {"yes": "y", "no": "n", "male": "m", "female": "f"}
_STRAY_MARK = re.compile(r"[.,;:]+$|(?<=[^\W\d_])[ _.-]+(?=\w)")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]+(\d\d?|[a-z]{3,9})[-/. ]+\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ t]\d\d?:.*)?"
)


def require_no_codes(
    values: np.ndarray, names: Sequence[str], frame: pd.DataFrame, settled: Collection[str]
) -> None:
    """Refuse a number that looks like a code for a gap and lies apart from the rest of its row."""
    found = {
        row: codes
        for row in ending_in_code(values)
        if names[row] not in settled and (codes := codes_apart(values[row], len(names)))
    }
    if found:
        row, codes = next(iter(found.items()))
        name, written = names[row], ", ".join(map(label, codes))
        also = f" So do values of {listing([names[r] for r in found][1:])}." * (len(found) > 1)
        problem = (
            f"looks like a code for a gap, and lies apart from the column's other values.{also} "
            f"If it is one, give missing={{{name!r}: [{written}]}}, or missing=[{written}] for "
            f"every column. If it is real, give missing={{{name!r}: []}}."
        )
        raise bad_cell(frame[name], np.isin(values[row], codes), problem)


def looks_like_code(values: np.ndarray) -> np.ndarray:
    """Which numbers are of the kind that people write for a gap, such as -1, 99 or -999."""
    return np.isin(values, _CODES)


def ending_in_code(values: np.ndarray) -> np.ndarray:
    """The rows whose lowest or highest value looks like a code."""
    ends = [end.reduce(values, axis=1, initial=np.nan) for end in (np.fmin, np.fmax)]
    return np.flatnonzero(looks_like_code(np.array(ends)).any(axis=0))


def codes_apart(values: np.ndarray, columns: int) -> list[float]:
    """The codes that lie apart from the other values of a column, which is one of so many."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    coded, found = looks_like_code(distinct), []
    small = ~coded | (np.abs(distinct) < 10)
    if _is_signed_score(distinct[small], counts[small]):
        coded &= ~small
    # The low end first, then the high end of what is left: a column may have codes at both.
    for side in (-1, 1):
        order = np.argsort(side * distinct)
        distinct, counts, coded = distinct[order], counts[order], coded[order]
        for cut in range(max(1, np.flatnonzero(~coded).max(initial=-1) + 1), len(distinct)):
            rest, code, times = distinct[:cut], distinct[cut], counts[cut:].sum()
            if side * code > 0 and _lies_apart(code, times, rest[~coded[:cut]], rest, columns):
                found += distinct[cut:].tolist()
                distinct, counts, coded = rest, counts[:cut], coded[:cut]
                break
    return sorted(found)


def _is_signed_score(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Say whether whole numbers run on below zero, as copy numbers do, and a count does not."""
    if not len(distinct) or distinct[0] >= 0 or (distinct != np.rint(distinct)).any():
        return False
    times = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
    if times.keys() <= {-2, -1, 0, 1, 2}:
        return True
    tail = [times.get(value, 0) for value in (-2, -1, 0, 1)]
    return min(tail) > 0 and (distinct[-1] <= -2 * distinct[0] or tail == sorted(tail))


def _lies_apart(code: float, times: int, plain: np.ndarray, rest: np.ndarray, columns: int) -> bool:
    if len(plain) < 2:
        return False
    few, whole = columns <= _MANY_COLUMNS, (plain == np.rint(plain)).all()
    if code < 0 <= rest.min() and (times > 2 or (few and whole)):
        return True
    if abs(code) < 10 and not (few and (code < 0 or (whole and times > 1 and rest.max() <= 5))):
        return False
    if code > 0 and not few and times < 3:
        return False
    spreads = {1: 3.0, 2: 1.0}.get(times, 0.5)  # a value that recurs need not be so far out
    return bool(abs(code - rest[-1]) > spreads * abs(rest[-1] - plain[0]))


def mostly_alone(codes: np.ndarray) -> bool:
    """Say whether most patients of a cohort have a level to themselves."""
    counts = np.bincount(codes[codes >= 0])
    alone = (counts == 1).sum()
    return len(codes) >= 10 and alone >= 3 and alone > counts.sum() * (0.5 if alone >= 8 else 0.99)


def is_personal(codes: np.ndarray, levels: Sequence[str]) -> bool:
    """Say whether texts are dates, or are mostly one patient's own, as names and notes are."""
    if mostly_alone(codes) or len(levels) > max(20, (codes >= 0).sum() / 3):
        return True
    return sum(bool(_DATE.fullmatch(key(level))) for level in levels) > len(levels) / 2


def require_one_spelling(column: pd.Series, codes: np.ndarray, levels: Sequence[str]) -> None:
    """Refuse two levels that are one word: with a stray mark, shortened, or a letter astray."""
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    seen: dict[str, int] = {}
    for level in np.argsort(-counts, kind="stable"):
        text = key(levels[level])
        bare = _STRAY_MARK.sub("", text)
        bare = _SHORT.get(bare, bare)
        twin = seen.get(bare)
        if twin is None and counts[level] <= 2:
            common = (other for other in seen.values() if counts[other] > 2)
            twin = next((other for other in common if _is_slip(text, key(levels[other]))), None)
        if twin is not None:
            usual, odd = levels[twin], levels[level]
            problem = (
                f"looks like another spelling of {usual!r}. Mend it, or list the levels, merged or "
                f"not: levels={{{column.name!r}: {{{usual!r}: [{usual!r}, {odd!r}], ...}}}}."
            )
            raise bad_cell(column, codes == level, problem)
        seen[bare] = level


def _is_slip(text: str, usual: str) -> bool:
    """A letter dropped, added or swapped inside a long word. A changed one may mean something."""
    differ = [(a, b) for a, b in zip(text.split(), usual.split(), strict=False) if a != b]
    if len(differ) != 1 or text.count(" ") != usual.count(" "):
        return False
    short, long = sorted(differ[0], key=len)
    inner = range(1, len(long) - 1)
    slips = {long[:i] + long[i + 1 :] for i in inner}
    slips |= {long[:i] + long[i + 1] + long[i] + long[i + 2 :] for i in inner}
    return len(long) >= 6 and long.isalpha() and "ii" not in long and short in slips
