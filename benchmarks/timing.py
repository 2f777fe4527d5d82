"""Timing whole processes, and a table of ratios."""

from harness import Usage, run, show

OPTIONS = [
    ("--repeats", {"type": int, "default": 1, "help": "runs of each command; the fastest counts"}),
    ("--whole-peers", {"action": "store_true", "help": "give slow peers the whole input"}),
    ("--prepare", {"action": "store_true", "help": "make the inputs and the peers' indices, and time nothing"}),
]
# The share of the input that each peer is timed on.
SHARES = {"minimap2": 0.25, "bwa": 0.04, "bowtie2": 0.04, "cutadapt": 0.25, "demuxbyname.sh": 0.25, "fastq-multx": 0.04}
TRIFLE = 100  # reads, whose time is taken for start-up


class Timings:
    """Rows are compared with the first. Commands write in `output`, which is emptied before each."""

    def __init__(self, bench, title):
        self.bench, self.title, self.rows = bench, title, []
        self.output = bench.work / "output"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.rows and not self.bench.prepare:
            first = self.rows[0][1].seconds
            cells = [
                [name, f"{usage.seconds:.2f}", f"{usage.seconds / first:.2f}", round(usage.megabytes), note]
                for name, usage, note in self.rows
            ]
            show(self.title, ["", "seconds", "times the first row", "peak MB", "note"], cells)

    def measure(self, command, **settings):
        """A run that had to compile is not counted."""
        usages = [Usage(1, 1)] * self.bench.repeats if self.bench.prepare else []
        for attempt in range(self.bench.repeats + 1):
            if len(usages) < self.bench.repeats:
                self.bench.scratch()
                usage = run(*command, **settings)
                usages += [] if usage.compiled and not attempt else [usage]
        return min(usages)

    def add(self, name, command, note=lambda: "", **settings):
        """`note` may look at the command's output."""
        usage = self.measure(command, **settings)
        self.rows.append((name, usage, "" if self.bench.prepare else note()))
        return usage

    def add_peer(self, peer, command_for, reads):
        """Time a peer on its share of the reads, and scale up all but its start-up."""
        if self.bench.whole_peers:
            self.add(peer, command_for(reads))
            return
        part = max(round(reads * SHARES[peer]), 2 * TRIFLE)
        start_up, usage = self.measure(command_for(TRIFLE)).seconds, self.measure(command_for(part))
        seconds = start_up + (usage.seconds - start_up) * reads / part
        self.rows.append((peer, usage._replace(seconds=seconds), f"scaled from {usage.seconds:.2f} s on {part:,}"))
