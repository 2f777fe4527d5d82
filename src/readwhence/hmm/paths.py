"""Alignment paths. A path is a list of steps, each `length << 4 | state` as in a BAM CIGAR."""

from typing import NamedTuple

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import helper, inline
from readwhence.hmm.reads import Reads

MATCH, INSERT, DELETE = range(3)  # an insertion is a read base that the genome lacks
STATES = 3
OUTSIDE = 8  # in a genome, this code and higher ones lie beyond a contig; 4 to 7 are N


class Alignment(NamedTuple):
    """A path that starts and ends with a match. Rows are read bases, and columns are window bases."""

    score: float  # log P(aligned rows | window) - log P(aligned rows | background), without the price of clips
    first_row: int
    end_row: int
    first_column: int
    end_column: int
    steps: int
    touches_edge: bool  # of the band: a wider one may hold a better path


class Paths(NamedTuple):
    """Aligned reads, to learn from."""

    reads: Reads
    genome: Bytes  # both strands, so that every read runs forward
    steps: Ints
    table: Ints  # [path, column]


READ, FIRST_ROW, END_ROW, START, END, FIRST_STEP, STEP_COUNT = range(7)  # columns of Paths.table
PATH_COLUMNS = 7


@inline
def state_of(step: int) -> int:
    return step & 15


@inline
def length_of(step: int) -> int:
    return step >> 4


@inline
def add_step(steps: Ints, count: int, state: int, length: int) -> int:
    """Extend a path of `count` steps, and return how many it has now."""
    if length == 0:
        return count
    if count and state_of(steps[count - 1]) == state:
        steps[count - 1] += length << 4
        return count
    steps[count] = length << 4 | state
    return count + 1


@helper
def reverse_steps(steps: Ints, count: int) -> None:
    for index in range(count // 2):
        steps[index], steps[count - 1 - index] = steps[count - 1 - index], steps[index]
