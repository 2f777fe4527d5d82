"""Strain calls on databases and samples drawn at random from a panel of real genomes."""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import show, verdict
from panel.draws import CLAIMS, GROUPS, Name, draw_trial
from panel.genomes import Panel, seed_of
from panel.peers import PEERS, peer_answers
from panel.running import SAMPLE, argument_parser, call, finish, in_processes, lay_out
from panel.scoring import TARGETS, Check, Errors, Judge

OURS = "readwhence"


class Outcome(NamedTuple):
    name: Name
    checks: list[Check]
    errors: dict[str, Errors]  # by tool; empty unless the peers had this trial
    seconds: float


def run_trial(options, name):
    trial = draw_trial(Panel(options.data, options.work), name, options.host)
    judge = Judge(options.work, trial)
    folder, files = lay_out(options, str(name), trial.references, {SAMPLE: trial.parts})
    reported = {}
    if options.peers and name.number % options.peers_every == 0:
        key = f"{name}-{seed_of(str(trial), *judge.references):x}"
        reported = peer_answers(options.peers, options.work, key, trial.references, files[SAMPLE])
    answer, checks = None, []
    if options.prepare:
        for reference in judge.references:
            judge.sources(reference)
    else:
        answer = call(folder, files)
        checks = [*judge.checks(name.claim, answer)]
        if reported:
            reported[OURS] = [row.names[0] for row in sorted(answer.findings, key=lambda row: -row.number("depth"))]
    faults = [f"not so: {check.kind} ({check.detail})".removesuffix(" ()") for check in checks if not check.passed]
    finish(options, folder, files, [*faults, f"sample {trial}"] if faults else [], answer)
    errors = {tool: judge.errors(names) for tool, names in reported.items()}
    return Outcome(name, checks, errors, answer.seconds if answer else 0.0)


def show_claims(title, outcomes):
    """Return whether every target was met."""
    passes = defaultdict(list)
    for check in (check for outcome in outcomes for check in outcome.checks):
        passes[check.kind].append(check.passed)
    rows = []
    for kind, target in TARGETS.items():
        if results := passes[kind]:
            share = sum(results) / len(results)
            rows.append([kind, sum(results), len(results), f"{share:.1%}", f"{target:.0%}", verdict(share >= target)])
    if rows:
        show(title, ["Claim", "Passed", "Of", "Share", "Target", ""], rows)
    return all(row[-1] == verdict(True) for row in rows)


def show_peers(title, outcomes):
    if shared := [outcome.errors for outcome in outcomes if outcome.errors]:
        rows = []
        for tool in (tool for tool in (OURS, *PEERS) if tool in shared[0]):
            totals = [sum(column) for column in zip(*(errors[tool] for errors in shared), strict=True)]
            rows.append([tool, *totals, sum(totals)])
        headings = ["Tool", "Absent species found", "Species missed", "Not the nearest reference", "All"]
        show(f"{title}: errors in {len(shared)} trials", headings, rows)


def parse_options():
    parser = argument_parser(__doc__)
    parser.add_argument("--claims", nargs="+", choices=CLAIMS, default=list(CLAIMS), help="which kinds of trial")
    parser.add_argument("--trials", type=int, default=20, help="of each kind; with all species, a quarter are held out")
    parser.add_argument("--whole", action="store_true", help="whole genomes, not homologous slices of 500 kb")
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other trials")
    parser.add_argument("--species", choices=[*GROUPS, "all"], default="tuning", help="which are sequenced")
    parser.add_argument("--host", type=Path, help="a FASTA file of host DNA, added to some general trials")
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="a Python that has StrainGE and pysylph")
    parser.add_argument("--peers-every", type=int, default=5, metavar="N", help="the peers get every Nth trial")
    options = parser.parse_args()
    held_out = {"tuning": 0, "held-out": options.trials, "all": options.trials // 4}[options.species]
    counts = dict(zip(GROUPS, (options.trials - held_out, held_out), strict=True))
    names = [
        Name(claim, group, "whole" if options.whole else "slice", options.seed, number)
        for number in range(options.trials)
        for claim in options.claims
        for group in GROUPS
        if number < counts[group]
    ]
    try:
        return options, [*map(Name.parse, options.only)] if options.only else names
    except ValueError as error:
        parser.error(str(error))


def main():
    options, names = parse_options()
    outcomes, is_met = [], True
    try:
        outcomes.extend(in_processes(partial(run_trial, options), names, options.jobs))
    except KeyboardInterrupt:
        print(f"Interrupted after {len(outcomes)} of {len(names)} trials.")
        is_met = False
    for group in GROUPS:
        title, members = f"{group.capitalize()} species", [each for each in outcomes if each.name.group == group]
        is_met &= show_claims(title, members)
        show_peers(title, members)
    seconds = defaultdict(list)
    for outcome in outcomes:
        seconds[outcome.name.claim].append(outcome.seconds)
    rows = [[claim, len(times), f"{sum(times) / len(times):.1f}"] for claim, times in seconds.items()]
    show("Cost", ["Kind", "Trials", "CPU seconds in readwhence, each"], rows)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
