"""The sequencing platform, as far as read names show it."""

import re

_NAMES = {
    "ILLUMINA": r"[\w-]+(:\d+:[\w-]+)?:\d+:\d+:\d+:\d+(\D.*)?",
    "IONTORRENT": r"[0-9A-Z]{5}:\d+:\d+",
    "ONT": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(_.*)?",
    "PACBIO": r"m\d\w+/\d+/.+",
}
PLATFORMS = (*_NAMES, "DNBSEQ", "ELEMENT", "SINGULAR", "ULTIMA")  # values of PL in a SAM header


def platform_of(read_name: str) -> str | None:
    return next((platform for platform, pattern in _NAMES.items() if re.fullmatch(pattern, read_name)), None)
