"""From a step's profile: its share of a core's peak, and a model of many ranks. bench.py calls it.

dpt-performance(7) states the model.
"""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bench_data import Workload
from bench_sides import CORES, DPT, ROUNDS, finish, start, train
from bench_speed import Results

RANKS_PER_NODE, RANK_COUNTS = 32, (32, 64, 128, 256)
LATENCY, BANDWIDTH = 2e-6, 100e9 / 8  # assumed, of a node's link
ROW = re.compile(r"dpt-train: +([\d.]+) +([\d.]+) +([\d.]+|-)  (.+)")


@dataclass
class Step:
    operations: float = 0
    collectives: float = 0
    summed_bytes: float = 0
    summing_seconds: float = 0


def profile(workload: Workload) -> Step:
    step = Step()
    for milliseconds, calls, rate, kind in ROW.findall(train(workload, DPT, profile=10**6)):
        if kind == "all":
            step.operations = 1e6 * float(milliseconds) * float(rate)
        elif kind == "sum over ranks":
            step.summing_seconds = float(milliseconds) / 1e3
        elif match := re.match(r"(sum over ranks|statistics) (\d+) from", kind):
            step.collectives += float(calls)
            step.summed_bytes += 4 * int(match[2]) * float(calls)
    step.collectives += 1  # the loop pools the metrics
    return step


def predict(step: Step, seconds: float, ranks: int) -> float:
    """From the seconds of a step on two ranks, with the same samples for each rank."""
    nodes = ranks / RANKS_PER_NODE
    within_node = step.summing_seconds * (2 * (1 - 1 / RANKS_PER_NODE) - 1)
    between_nodes = 2 * (1 - 1 / nodes) * step.summed_bytes / BANDWIDTH
    return seconds + within_node + between_nodes + step.collectives * 2 * math.log2(ranks) * LATENCY


def peak() -> float:
    """Operations a second of the slower core, while both are busy."""
    command = [Path(os.environ["DPT_BUILD"]) / "tests/peer/peak"]
    running = [start(command, [core], dict(os.environ)) for core in CORES]
    return min(float(finish(process)) for process in running)


def report(workloads: list[Workload], results: Results) -> None:
    most = max(peak() for _ in range(ROUNDS))
    print(f"\nA core's peak is {most / 1e9:.0f} GFLOP/s. The speed kept on many ranks is a model.")
    heads = "GFLOP", "of the peak", "MB summed", "collectives"
    print(f"{'':9}" + "".join(f"{h:>13}" for h in [*heads, *(f"{n} ranks" for n in RANK_COUNTS)]))
    for workload in workloads:
        step = min((profile(workload) for _ in range(ROUNDS)), key=lambda s: s.summing_seconds)
        seconds = results[workload.name][DPT].seconds
        kept = "".join(f"{seconds / predict(step, seconds, n):13.0%}" for n in RANK_COUNTS)
        print(
            f"{workload.name:9}{step.operations / 1e9:13.3f}"
            f"{step.operations / seconds / most:13.0%}"
            f"{step.summed_bytes / 1e6:13.1f}{step.collectives:13.0f}{kept}",
            flush=True,
        )
