"""Warnings about samples, worded once for all the samples that they concern."""

from collections import defaultdict
from collections.abc import Sequence

from readwhence.errors import some_of
from readwhence.strains.calls import SampleCalls


def warnings_of(samples: Sequence[SampleCalls]) -> list[str]:
    """Those about the database, and then those about samples, with every sample named."""
    names: dict[str, list[str]] = defaultdict(list)
    files: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        for warning, own_files in sample.warnings.items():
            names[warning].append(sample.sample)
            files[warning] += own_files
    of_database = dict.fromkeys(warning for sample in samples for warning in sample.database_warnings)
    return [*of_database, *(_worded(warning, names[warning], files[warning]) for warning in names)]


def _worded(warning: str, samples: list[str], files: list[str]) -> str:
    text = f"{files[0]} {warning}" if files else warning
    if files[1:]:
        text += f" The same holds for {some_of(files[1:])}."
    return f"{'Samples' if samples[1:] else 'Sample'} {', '.join(samples)}: {text}"
