"""All that is learned about a run's reads."""

from dataclasses import dataclass, field
from typing import NamedTuple

from readwhence.hmm.context import ContextModel
from readwhence.hmm.kinds import DEFAULT_KIND
from readwhence.hmm.paper import PaperModel


class Inserts(NamedTuple):
    """A log-normal distribution of the distance between the outer ends of mates."""

    log_mean: float = 5.8
    log_deviation: float = 0.5


@dataclass(frozen=True)
class Model:
    """An error model, as `train` makes it. The default takes base qualities at face value."""

    kind: str = DEFAULT_KIND
    context: ContextModel = field(default_factory=ContextModel)  # the paper's kinds take clip prices from it too
    paper: PaperModel | None = None
    inserts: Inserts = field(default_factory=Inserts)
    training_reads: int = 0
    error_profile: dict[str, list[float | None]] = field(default_factory=dict)
