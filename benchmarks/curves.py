"""Wrong calls against right ones as the threshold falls, and the goals that are set on such curves."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from harness import show, verdict
from matplotlib.figure import Figure

DEFAULT = "context"
TIE = 3.02  # the highest gq that may be a tie between two genomes
GQ_BINS = (TIE, 5, 10, 15, 20, 30, 40, np.inf)


class Curve(NamedTuple):
    right: np.ndarray
    wrong: np.ndarray

    def wrong_at(self, right):
        """The fewest wrong calls that come with so many right ones. Equally sure calls come in random order."""
        after = np.searchsorted(self.right, right).clip(1, len(self.right) - 1)
        share = (right - self.right[after - 1]) / np.maximum(self.right[after] - self.right[after - 1], 1)
        wrong = self.wrong[after - 1] + share * (self.wrong[after] - self.wrong[after - 1])
        return np.where(right > self.right[-1], np.inf, wrong)


def curve_of(calls):
    """From (confidence, whether right) for each call."""
    confidence, is_right = np.reshape(calls, (-1, 2)).T
    _, rank = np.unique(-confidence, return_inverse=True)
    return Curve(*(np.r_[0, np.bincount(rank, hits, 1).cumsum()] for hits in (is_right, 1 - is_right)))


def compare(title, calls, peers):
    """Each method at 95% of its right calls, and the default at as many. Ties count only to extend the default."""
    ours, curves = curve_of(calls[DEFAULT]), decided_curves(calls, peers)
    sure = sum(is_right for gq, is_right in calls[DEFAULT] if gq >= 10)  # further on, the curve is all near-ties
    common = 0.95 * max((curves[peer].right[-1] for peer in peers), default=sure)
    best = min(peers, key=lambda peer: curves[peer].wrong_at(common), default=None)
    rows = []
    for name, curve in curves.items():
        level = 0.95 * curve.right[-1]
        theirs, default = curve.wrong_at(level), ours.wrong_at(level)
        excess = np.max(ours.wrong_at(curve.right) - 1.5 * curve.wrong - 5)
        third = f"a third {verdict(default <= theirs / 3)}" if max(theirs, default) >= 3 else "too few to judge"
        rows.append([
            name + (" (best peer)" if name == best else ""),
            f"{curve.right[-1]:,.0f} / {curve.wrong[-1]:,.0f}",
            f"{curve.wrong_at(common / 2):.1f}",
            f"{curve.wrong_at(common):.1f}",
            f"{theirs:.1f} : {default:.1f}" + (f", {third}" if name == best else ""),
            f"{verdict(excess <= 0)} ({excess:+.1f})" if name in (*peers, "varhmm") else "",
        ])  # fmt: skip
    at = [f"wrong at {right:,.0f} right" for right in (common / 2, common)]
    goals = ["wrong at its own 95% : the default's", "default never over 1.5 x + 5"]
    show(title, ["method", "right / wrong in all", *at, *goals], rows)


def decided_curves(calls, peers):
    return {name: curve_of([c for c in made if name in peers or c[0] > TIE]) for name, made in calls.items()}


def calibration(title, calls, cautious_is_fine):
    gq, is_right = np.reshape(calls, (-1, 2)).T
    rows = []
    for low, high in [*pairwise(GQ_BINS), (TIE, np.inf)]:
        inside = (low < gq) & (gq <= high)
        expected, wrong = np.sum(10 ** (-gq[inside] / 10)), int(np.sum(1 - is_right[inside]))
        is_close = wrong <= 2 * expected and (cautious_is_fine or wrong >= expected / 2)
        is_judged = expected >= 20 or (low, high) == (TIE, np.inf)
        rows.append(
            [f"{low:g} to {high:g}", int(inside.sum()), f"{expected:.1f}", wrong, verdict(is_close) * bool(is_judged)]
        )
    show(f"{title}: calibration", ["gq", "calls", "expected wrong", "wrong", "within a factor of 2"], rows)


def plot(path, title, calls, peers):
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in decided_curves(calls, peers).items():
        axes.plot(
            curve.wrong, curve.right, "--" if name in peers else "-", lw=2.5 if name == DEFAULT else 1.2, label=name
        )
    axes.set_xscale("symlog", linthresh=1)
    axes.set(title=title, xlabel="wrongly classified reads", ylabel="rightly classified reads", xlim=(0, None))
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=130)
