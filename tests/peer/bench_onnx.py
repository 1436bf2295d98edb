"""Times ResNet3d through ONNX and as the built-in family, in turn. bench.py calls it."""

import warnings
from dataclasses import replace
from pathlib import Path

import dpt_onnx
import numpy as np
import torch
import twin
from bench_data import Workload
from bench_sides import DPT, ROUNDS, time_dpt


def export(built_in: Workload, name: str, dynamo: bool) -> Workload:
    """Gives the same workload, with the exported model in the family's place."""
    recipe = twin.read_recipe(built_in.recipe)
    x = torch.from_numpy(np.load(built_in.arrays[0])[:3])
    model = twin.build_model(recipe, x.shape[1:])
    with warnings.catch_warnings(action="ignore"):
        dpt_onnx.export(model, x, f"{name}.onnx", dynamo=dynamo)
    recipe["model"] = {"family": "onnx", "file": f"{name}.onnx"}
    with Path(f"{name}.ini").open("w") as file:
        recipe.write(file)
    return replace(built_in, recipe=Path(f"{name}.ini"))


def compare(built_in: Workload) -> None:
    models = {"built-in": built_in}
    for name, dynamo in (("default", True), ("TorchScript", False)):
        models[name] = export(built_in, name, dynamo)
    rounds = [[time_dpt(model, DPT).seconds for model in models.values()] for _ in range(ROUNDS)]
    best = np.min(rounds, 0)
    print("\nResNet3d     dpt, ms  of the built-in family's time")
    for name, seconds in zip(models, best, strict=True):
        print(f"{name:11} {1e3 * seconds:8.2f} {seconds / best[0]:6.2f}", flush=True)
