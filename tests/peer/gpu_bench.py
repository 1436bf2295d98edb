"""Times dpt and PyTorch in turn on one GPU, for gpu_check.py. dpt-performance(7) has the method."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import synthetic
import torch
import twin
from tools import dpt, logged, pack, warm_median

RECIPES = Path(__file__).resolve().parent.parent / "recipes"
ROUNDS = 3
# Enough that nearly every kind of batch has come twice before the steps that count.
STEPS = {"cells": 300, "jets": 900, "volumes": 45, "molecules": 96, "radar": 60}
# What an emulator has time for.
REHEARSED_MODELS = {
    "cells": {"widths": "8 4"},
    "jets": {},
    "volumes": {"depths": "1", "width": "2", "head": "2"},
    "molecules": {"hidden": "8", "heads": "2", "layers": "2", "feedforward": "8"},
    "radar": {"widths": "2 2"},
}


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    types = {"F32": np.float32, "F64": np.float64, "I32": np.int32, "BOOL": bool}
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], types[entry["dtype"]])
        .reshape(entry["shape"])
        .copy()
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__" and entry["dtype"] in types
    }


def prepare(name: str, device: str) -> tuple[torch.Tensor | twin.Padded, torch.Tensor]:
    """Makes dpt's data set of that name, and gives the same samples to PyTorch on its device."""
    if name == "molecules":
        dpt("shard", "synth", "--samples", 1024, "-o", name, name)
        dpt("shard", "dump", "-o", "molecules.safetensors", name)
        fields = read_safetensors(Path("molecules.safetensors"))
        parts = [fields[f"x.{part}"] for part in ("atoms", "pairs", "distances", "real")]
        x = twin.Padded([torch.from_numpy(part).to(device) for part in parts])
        return x, torch.from_numpy(fields["y"]).float().to(device)
    fields = getattr(synthetic, name)()
    if device == "cpu":
        corner = (slice(8), ..., slice(12), slice(12))
        fields = {key: a[corner] if a.ndim > 3 else a[:8] for key, a in fields.items()}
    pack(name, **fields)
    tensors = [torch.from_numpy(values).to(device) for values in fields.values()]
    return tensors[0], tensors[-1]


def recipe_for(name: str, device: str) -> twin.Recipe:
    recipe = twin.read_recipe(RECIPES / f"speed-{name}.ini")
    recipe["train"]["steps"] = str(STEPS[name])
    if device == "cpu":
        recipe["model"].update(REHEARSED_MODELS[name])
        recipe["train"].update(steps="3", batch="2")
    with open(f"{name}.ini", "w") as file:
        recipe.write(file)
    return recipe


def time_dpt(name: str, precision: str) -> float:
    settings = [f"data.train={name}", "data.shuffle=false", f"train.precision={precision}"]
    settings += ["log.every=1", "checkpoint.compression=none"]
    shutil.rmtree("run", ignore_errors=True)
    dpt("train", "--device", "cuda", "-o", "run", f"{name}.ini", *settings, timeout=60)
    return warm_median(logged("run", "seconds"))


def time_pytorch(
    recipe: twin.Recipe, x: torch.Tensor | twin.Padded, y: torch.Tensor, precision: str
) -> float:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    objective = twin.build_objective(recipe, x, y, tuned=True).to(y.device)
    return warm_median(twin.train(recipe, objective, x, y, tuned=True)[1])


def compare(name: str, device: str, deadline: float) -> dict[str, tuple[float, float]]:
    """Each side's seconds a step, by precision. Rounds after the first need time to spare."""
    recipe, (x, y) = recipe_for(name, device), prepare(name, device)
    times = {"fp32": [], "tf32": []}
    for _ in range(1 if device == "cpu" else ROUNDS):
        began = time.monotonic()
        for precision, pairs in times.items():
            pairs.append((time_dpt(name, precision), time_pytorch(recipe, x, y, precision)))
        if 2 * time.monotonic() - began > deadline:
            break
    return {precision: tuple(np.min(pairs, 0)) for precision, pairs in times.items()}
