"""What the benchmarks share: options, inputs kept between runs, timed processes and tables."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

READWHENCE = [sys.executable, "-m", "readwhence"]

# A child's peak memory starts at its parent's, so a small process starts and measures the command.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    compiled: bool = False


def run(*command, output=os.devnull, environment=None):
    """Run a whole process, with its standard output sent to `output`."""
    command = list(map(str, command))
    with Path(output).open("wb") as file:
        launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
        done = subprocess.run(launch, stdout=file, stderr=subprocess.PIPE, env=os.environ | (environment or {}))
    messages = done.stderr.decode(errors="replace")
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{messages[-3000:]}")
    seconds, peak = map(float, messages.splitlines()[-1].split())
    return Usage(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), "Compiling for" in messages)


class Bench(argparse.Namespace):
    """The options of a run."""

    def count(self, usual):
        return max(round(usual * self.scale), 100)

    def kept(self, name, make):
        """A folder of the work folder, filled by `make(folder)` unless an earlier run did that."""
        folder = self.work / name
        if not folder.exists():
            draft = self.scratch("draft-" + name)
            make(draft)
            draft.rename(folder)
        return folder

    def scratch(self, name="output"):
        folder = self.work / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def wants(self, peer):
        return self.peers is None or peer in self.peers

    def present(self, *peers):
        """Those of the programs that were asked for and are on PATH."""
        wanted = [peer for peer in peers if self.wants(peer)]
        for peer in wanted:
            if not shutil.which(peer):
                print(f"{peer} is not on PATH, and is left out.", file=sys.stderr)
        return [peer for peer in wanted if shutil.which(peer)]

    def ours(self, command, *arguments, threads=None):
        return [*READWHENCE, command, *arguments, "-t", threads or self.threads]


def show(title, headings, rows):
    print(f"\n### {title}\n")
    for row in [headings, ["---"] * len(headings), *rows]:
        cells = (f"{cell:,}" if isinstance(cell, int) else str(cell).replace("|", r"\|") for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def verdict(is_met):
    return "met" if is_met else "NOT MET"


def main(description, cases, *own_options):
    """Run the chosen cases. Each of `own_options` is a flag and the settings of its argument."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--work", type=Path, required=True, help="where generated inputs are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the sizes of inputs")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases), help="which to run")
    parser.add_argument("--peers", nargs="*", help="programs to compare with; None is all that are on PATH")
    parser.add_argument("--threads", type=int, default=2, help="for every program")
    for flag, settings in own_options:
        parser.add_argument(flag, **settings)
    bench = parser.parse_args(namespace=Bench())
    bench.work = bench.work.resolve()
    for case in bench.cases:
        cases[case](bench)
