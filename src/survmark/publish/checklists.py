"""The REMARK and TRIPOD+AI checklists, filled in with what one run made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

HEADER = ["Item", "Asks for", "Where"]
_guidelines = cache(lambda: yaml.safe_load(Path(__file__).with_suffix(".yml").read_bytes()))


@dataclass(frozen=True)
class Checklist:
    """Each item's number, what it asks for, the exhibits that supply it, and what they leave."""

    guideline: str
    caption: str
    items: list[tuple[str, str, list[str], str]]

    @classmethod
    def of(cls, guideline: str, made: Mapping[str, Sequence[str]], evaluation: bool) -> "Checklist":
        """``made`` gives the names of the exhibits on each topic."""
        guidelines = _guidelines()
        known = {t for g in guidelines.values() for item in g["items"] if item[2:] for t in item[2]}
        if unknown := sorted(made.keys() - known):
            raise ValueError(f"No item is about {unknown[0]!r}. Choose from {sorted(known)}.")
        chosen = guidelines[guideline]
        other_study = chosen.get("development" if evaluation else "evaluation", [])
        items = []
        for number, asks, *supply in chosen["items"]:
            found = [made.get(topic, []) for topic in supply[0]] if supply else []
            names = [name for names in found for name in names] if all(found) else []
            if number not in other_study:
                items.append((str(number), asks, list(dict.fromkeys(names)), "".join(supply[1:])))
        caption = f"The [{guideline}]({chosen['source']}) checklist, in brief."
        return cls(guideline, caption, items)

    def rows(self, refer: Callable[[str], str]) -> list[list[str]]:
        """The table below ``HEADER``, in which ``refer`` turns an exhibit's name into words."""
        rows = []
        for number, asks, names, rest in self.items:
            where = "; ".join(map(refer, names)) + f". Add {rest}." * bool(rest)
            rows.append([number, asks, where if names else "For the author to write"])
        return rows
