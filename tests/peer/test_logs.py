"""TensorBoard's own reader returns what metrics.jsonl has."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tools import dpt, pack, write_recipe


@pytest.fixture(autouse=True)
def problem(workspace):
    x = np.random.default_rng(0).normal(size=(50, 3))
    pack("set", x=x, y=x[:, 0])
    model = {"model.family": "mlp", "model.widths": 4, "loss.name": "mse"}
    steps = {"train.batch": 1, "train.epochs": 2, "log.every": 1}
    write_recipe({"data.train": "set", "data.valid": "set"} | model | steps)


def assert_shows_the_journal(reader):
    expected = {}
    for line in map(json.loads, Path("run/metrics.jsonl").read_text().splitlines()):
        for name, value in line.items():
            if isinstance(value, float):
                expected.setdefault(f"{line['split']}/{name}", []).append((line["step"], value))
    reader.Reload()
    assert sorted(reader.Tags()["scalars"]) == sorted(expected)
    for tag, points in expected.items():
        shown = [(event.step, event.value) for event in reader.Scalars(tag)]
        np.testing.assert_allclose(shown, points, rtol=1e-6, err_msg=tag)


def test_across_a_resume_that_repeats_steps():
    dpt("train", "-o", "run", "r.ini")
    shutil.copy("run/last.ckpt", "early.ckpt")
    dpt("train", "-o", "run", "r.ini", "train.epochs=4")
    running = EventAccumulator("run")
    assert_shows_the_journal(running)

    # As after a kill: the log is ahead of the checkpoint, and ends within a record.
    Path("early.ckpt").replace("run/last.ckpt")
    with max(Path("run").glob("events.*")).open("ab") as events:
        events.write(b"\x30\0\0")
    dpt("train", "-o", "run", "r.ini", "train.epochs=3")
    assert_shows_the_journal(EventAccumulator("run"))
    assert_shows_the_journal(EventAccumulator("run", purge_orphaned_data=False))


def test_a_plot_is_well_formed_whatever_a_run_is_called():
    dpt("train", "-o", "a<b>&'c", "r.ini", "log.tensorboard=false")
    assert not list(Path("a<b>&'c").glob("events.*"))
    dpt("ckpt", "plot", "-o", "p.svg", "a<b>&'c")
    texts = {node.text for node in ElementTree.parse("p.svg").iter()}
    assert {"a<b>&'c, training", "a<b>&'c, validation", "loss", "mae", "lr"} <= texts
