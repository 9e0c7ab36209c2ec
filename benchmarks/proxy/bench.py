"""Compares pingate with other TLS-terminating proxies. `make bench` runs it.

Each measurement starts a fresh origin and a fresh proxy on 127.0.0.1. The proxy has one core; the load
generator and the origin share another. The headline figure is the proxy's own CPU time for a unit of
work, which stays meaningful when the other core is the bottleneck. A proxy that is not on PATH is skipped.
"""

import argparse
import json
import os
import resource
import shutil
import signal
import statistics
import tempfile
from pathlib import Path

from endurance import ENDURANCE
from scenarios import BENCHMARKS, SCENARIOS, Scenario, Trial
from servers import (
    LOAD_CPU,
    Origin,
    Result,
    prepare,
)
from subjects import SUBJECTS, Subject
from uring import URING

EVERY_SCENARIO = SCENARIOS | ENDURANCE | URING


def measure(lab: Path, kind: type[Subject], scenario: Scenario, seconds: float) -> Result:
    origin, subject = Origin(lab), kind(lab)
    subject.setup = scenario.setup
    with origin.running(), subject.running():
        return scenario.measure(Trial(subject, origin, scenario.role, seconds))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(title: str, columns: list[str], results: dict[str, list[Result]]) -> None:
    """Prints medians, and the range of the first column. Any round's errors are shown."""
    table = [[title, *columns, "range", "errors_by_round"]]
    for name, rounds in results.items():
        samples = [[result[column] for result in rounds if column in result] for column in columns]
        medians = [figure(statistics.median(values)) if values else "-" for values in samples]
        spread = f"{figure(min(samples[0]))}-{figure(max(samples[0]))}" if samples[0] else "-"
        errors = "/".join(str(result.get("errors", "-")) for result in rounds)
        table.append([name, *medians, spread, errors])
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for row in table:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--scenarios", nargs="*", choices=EVERY_SCENARIO, default=list(BENCHMARKS))
    parser.add_argument("--seconds", type=float, default=2, help="length of each timed window")
    parser.add_argument("--rounds", type=int, default=3, help="interleaved repetitions")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every round's figures")
    options = parser.parse_args()
    if not 0 < options.seconds <= 60:
        parser.error("--seconds must be above 0 and at most 60")

    names = [name for name in options.subjects if shutil.which(SUBJECTS[name].program)]
    if missing := set(options.subjects) - set(names):
        print(f"not installed, skipped: {', '.join(sorted(missing))}\n")
    os.sched_setaffinity(0, {LOAD_CPU})
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 20000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, stopping the servers

    report: dict[str, dict[str, list[Result]]] = {}
    with tempfile.TemporaryDirectory(prefix="pingate-bench-") as folder:
        prepare(lab := Path(folder))
        for title in options.scenarios:
            scenario = EVERY_SCENARIO[title]
            report[title] = {name: [] for name in names if scenario.suits(SUBJECTS[name])}
            for _ in range(options.rounds):
                for name, rounds in report[title].items():
                    rounds.append(measure(lab, SUBJECTS[name], scenario, options.seconds))
            print_table(title, scenario.columns.split(), report[title])
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
