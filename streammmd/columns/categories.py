"""How often each category, or log template, has come up."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..changes import REST
from ..state import stored

KEPT = 200  # labels a column. Any with a share above 1 / KEPT stays, and is counted to within that
LONGEST_LABEL = 200


@stored("categories")
@dataclass
class Categories:
    """A Misra-Gries summary for each column. What it takes from the labels it adds to `REST`."""

    counts: dict[str | int, dict[str, int]] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> "Categories":
        return Categories({column: dict(counts) for column, counts in self.counts.items()})

    def add(self, labels: Mapping[str | int, list[str]]) -> None:
        self.merge(Categories({column: Counter(each) for column, each in labels.items()}))

    def merge(self, other: "Categories") -> None:
        for column, theirs in other.counts.items():
            ours = self.counts.setdefault(column, {})
            for label, count in theirs.items():
                ours[label[:LONGEST_LABEL]] = ours.get(label[:LONGEST_LABEL], 0) + count
            if len(ours) > 2 * KEPT:
                total = sum(ours.values())
                ours.pop(REST, None)
                cut = sorted(ours.values())[-KEPT - 1]
                kept = {label: count - cut for label, count in ours.items() if count > cut}
                self.counts[column] = kept | {REST: total - sum(kept.values())}
