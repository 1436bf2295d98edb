"""What loading a large set and saving a checkpoint cost the steps. bench.py calls it."""

import json
import os
import re
import shutil
import statistics
from pathlib import Path

from bench_data import Workload
from bench_sides import DPT, time_dpt, train
from tools import dpt, logged

LARGE = 600 << 20
WAITING_STEPS = {"cells": 400, "jets": 15000, "volumes": 30, "molecules": 30, "radar": 60}


def time_saving(workload: Workload) -> str:
    """One checkpoint while training goes on, and one at the end; the worse of each figure."""
    said = train(workload, DPT, "train.steps=12", "checkpoint.every_steps=6")
    held, durable = map(float, re.search(r"at most (\S+) s, .* within (\S+) s", said).groups())
    step = statistics.median(logged("run", "seconds")[1:6])
    size = Path("run/last.ckpt").stat().st_size
    return (
        f"saving {workload.name} ({size / 1e6:.0f} MB) holds training up for {held:.2f} s, "
        f"{held / step:.2f} of a step, and is durable within {durable:.1f} s"
    )


def time_waiting(workload: Workload) -> str:
    """On copies of the set that are too large to keep, shuffled, and not in the system's cache."""
    name, steps = workload.name, WAITING_STEPS[workload.name]
    small = time_dpt(workload, DPT).seconds
    size = json.loads(dpt("shard", "info", "--json", name))["bytes"]
    dpt("shard", "cat", "--shard-size", "32M", "-o", "large", *[name] * (LARGE // size + 1))
    for shard in Path("large").iterdir():
        with shard.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    said = train(workload, DPT, "data.train=large", "data.shuffle=true", f"train.steps={steps}")
    large = statistics.mean(logged("run", "seconds")[steps // 3 :])
    shutil.rmtree("large")
    return f"{name:9} {re.search(r'loading (.+?)%', said).group(1):>18} {large / small:26.2f}"


def report(workloads: list[Workload]) -> None:
    print("\nworkload   waits for data, %  step, against a small set")
    for workload in workloads:
        print(time_waiting(workload), flush=True)
    for workload in workloads:
        if workload.name == "volumes":
            print(time_saving(workload), flush=True)
