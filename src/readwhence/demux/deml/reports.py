"""deML's summary (-s) and error report (-e). Both count clusters."""

from collections import Counter

import numpy as np

from readwhence.demux.deml.scores import CONFLICT, UNKNOWN, WRONG, Scores
from readwhence.demux.deml.table import NO_CANDIDATE
from readwhence.demux.indices import IndexReads, spelled
from readwhence.demux.tally import bound_size

_RULE = "-" * 32
_COLUMNS = ("assigned", "unknown", "conflict", "wrong")
_COLUMN_OF_CLASSES = np.array([2 if c & CONFLICT else 3 if c & WRONG else int(c > 0) for c in range(8)])
_SECTIONS = {"Conflict:": CONFLICT, "Unknown:": UNKNOWN, "Wrong:": WRONG}


def _percent(part: int, whole: int) -> str:
    return f"{100 * part / (whole or 1):g}%"


class Reports:
    def __init__(self, samples: list[str], i7_width: int) -> None:
        self._names, self._i7_width = [*samples, NO_CANDIDATE], i7_width
        self.counts = np.zeros((len(self._names), len(_COLUMNS)), np.int64)
        self._failures = {title: Counter[bytes]() for title in _SECTIONS}

    def count(self, reads: IndexReads, scores: Scores) -> None:
        np.add.at(self.counts, (scores.samples, _COLUMN_OF_CLASSES[scores.classes]), 1)
        for title, failure in _SECTIONS.items():
            self._failures[title].update(spelled(reads.bases[scores.classes & failure > 0]))
            bound_size(self._failures[title])

    def summary(self, with_empty_rows: bool) -> str:
        total, assigned = int(self.counts.sum()), int(self.counts[:, 0].sum())
        lines = ["\t".join(["RG", *(f"{name}\t{name}%" for name in ("total", *_COLUMNS))]), _RULE]
        for name, counts in sorted(zip(self._names, self.counts.tolist(), strict=True), key=lambda row: -sum(row[1])):
            if (own := sum(counts)) or with_empty_rows:
                cells = (f"{count}\t{_percent(count, own)}" for count in counts)
                lines.append("\t".join([name, str(own), _percent(own, total), *cells]))
        lines += [
            _RULE,
            f"ASSIGNED:\t{assigned}\t{_percent(assigned, total)}",
            f"PROBLEMS:\t{total - assigned}\t{_percent(total - assigned, total)}",
            f"TOTAL:\t{total}\t100.0%",
        ]
        return "\n".join(lines) + "\n"

    def errors(self, most: int) -> str:
        sections = []
        for title, counts in self._failures.items():
            lines = [_RULE, title, _RULE]
            for text, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]:
                indices = [part.decode() for part in (text[: self._i7_width], text[self._i7_width :]) if part]
                lines.append("\t".join([*indices, str(count), *"?" * len(indices)]))
            sections.append("\n".join(lines) + "\n")
        return "\n".join(sections)
