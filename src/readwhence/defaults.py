"""Defaults that the commands show in their help, and so must load without NumPy."""

from dataclasses import dataclass

MIN_PROBABILITY = 0.99
NOVEL_DISTANCE = 100  # SNPs
CLUSTER_THRESHOLD = 10  # SNPs
DEML_TAGS = ("XI", "YI", "XJ", "YJ")


@dataclass(frozen=True)
class Thresholds:
    """deML's."""

    rgqual: float = 80.0
    fracconf: float = 20.0
    wrongness: float = 60.0
    mismatches: int = 2
    shift: bool = False


MAX_MISMATCHES = 8  # that a cap may allow in one index
SEARCHED = "a search of the reads' ends"  # as the source of a run's indices
