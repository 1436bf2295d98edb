"""Calls the tools of the build that DPT_BUILD names, in the working directory."""

import json
import os
import statistics
import subprocess
from pathlib import Path

import numpy as np


def program(tool: str) -> str:
    return str(Path(os.environ["DPT_BUILD"]) / f"dpt-{tool}")


def call(
    tool: str, *words: object, status: int = 0, timeout: int = 300
) -> subprocess.CompletedProcess:
    command = [program(tool), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    assert done.returncode == status, done.stderr
    return done


def dpt(tool: str, *words: object, status: int = 0, timeout: int = 300) -> str:
    """Gives standard output, or standard error where a failure is expected."""
    done = call(tool, *words, status=status, timeout=timeout)
    return done.stderr if status else done.stdout.strip()


def pack(directory: str, *options: str, **fields: np.ndarray) -> None:
    for name, values in fields.items():
        np.save(f"{directory}.{name}.npy", values)
    sources = [f"{name}={directory}.{name}.npy" for name in fields]
    dpt("shard", "pack", "-o", directory, *options, *sources)


def write_recipe(settings: dict[str, object]) -> Path:
    """Writes r.ini from keys of the form SECTION.KEY."""
    sections: dict[str, str] = {}
    for name, value in settings.items():
        section, key = name.split(".")
        sections[section] = sections.get(section, "") + f"{key} = {value}\n"
    path = Path("r.ini")
    path.write_text("".join(f"[{section}]\n{lines}" for section, lines in sections.items()))
    return path


def logged(run: str, key: str, split: str = "train") -> list[float]:
    lines = map(json.loads, (Path(run) / "metrics.jsonl").read_text().splitlines())
    return [line[key] for line in lines if line["split"] == split]


def warm_median(seconds: list[float]) -> float:
    return statistics.median(seconds[len(seconds) // 3 :])
