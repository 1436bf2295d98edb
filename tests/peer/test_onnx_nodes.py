"""The ONNX project's node tests, for every operator that dpt has, and every graph made of those.

Each runs with its floats in the graph, with all that it can in the graph, and with all known while
planning. dpt-onnx(7) lists the forms that are left out.
"""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
TYPES = FLOATS | {TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}

# The inputs that decide a shape or a plan, by their first place.
PLANNED = {
    "ConstantOfShape|Range": 0,
    "CumSum|Dropout|Expand|OneHot|Pad|Reduce.*|Reshape|Resize|Slice|Split.*|Tile|Trilu": 1,
    "Squeeze|Unsqueeze": 1,
}
LEFT_OUT = {
    r"maxpool_with_argmax": "dpt lacks its output number 2",
    r"scatternd_multiply": "dpt lacks 'mul' here",
}
# These expect the very numbers of NumPy's generator. test_onnx.py has dropout in training.
RANDOM = r"training_dropout(_default)?(_mask)?$"


def driver(*words):
    program = Path(os.environ["DPT_BUILD"]) / "tests/peer/run_onnx"
    done = subprocess.run([program, *words], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read(path, value):
    """A tensor, or the list of a sequence's."""
    if value.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def types_in(model):
    ends = [v.type for v in [*model.graph.input, *model.graph.output]]
    ends += [v.type.sequence_type.elem_type for v in model.graph.output]
    found = {t.tensor_type.elem_type for t in ends if t.HasField("tensor_type")}
    found |= {a.i for node in model.graph.node for a in node.attribute if a.name == "to"}
    strange = any(not v.type.HasField("tensor_type") for v in model.graph.input)
    return found | ({TensorProto.UNDEFINED} if strange else set())


def is_chosen(name, model, operators):
    """Of older opsets, those operators whose definition still holds in opset 17."""
    version = model.opset_import[0].version
    nodes = model.graph.node
    return (
        all(node.op_type in operators and not node.domain for node in nodes)
        and all(
            onnx.defs.get_schema(n.op_type, max(17, version)).since_version <= version
            for n in nodes
        )
        and types_in(model) <= TYPES
        and not re.search(RANDOM, name)
    )


def planned_inputs(model):
    """The names that some node must know, and those that they are made from."""
    names = set()
    for node in reversed(model.graph.node):
        for types, first in PLANNED.items():
            names |= set(node.input[first:] if re.fullmatch(types, node.op_type) else [])
        if names & set(node.output) and node.op_type not in ("Shape", "Size"):
            names |= set(node.input)
    return names


def write_case(folder, model, mode, stem):
    """Gives the expected outputs."""
    graph, data = model.graph, folder / "test_data_set_0"
    planned, given = planned_inputs(model), {}
    for i, value in enumerate(graph.input):
        tensor = onnx.load_tensor(data / f"input_{i}.pb")
        tensor.name = value.name
        in_graph = mode == "all" or (mode == "floats" and tensor.data_type in FLOATS)
        if in_graph and value.name not in planned:
            given[value.name] = numpy_helper.to_array(tensor).astype(np.float32)
        else:
            graph.initializer.append(tensor)
    expected = {v.name: read(data / f"output_{i}.pb", v) for i, v in enumerate(graph.output)}
    for name, parts in [item for item in expected.items() if isinstance(item[1], list)]:
        del expected[name], graph.output[:]
        for i, part in enumerate(parts):
            graph.node.append(helper.make_node("Constant", [], [f"at{i}"], value_int=i))
            graph.node.append(helper.make_node("SequenceAt", [name, f"at{i}"], [f"part{i}"]))
            graph.output.add(name=f"part{i}")
            expected[f"part{i}"] = part
    onnx.save(model, f"{stem}.onnx")
    save_file(given, f"{stem}.in")
    return expected


def differs(found, expected):
    """By the tolerances of ONNX's own runner, but for halves, which dpt does not round to."""
    coarse = {"bfloat16": 2**-7, "float16": 2**-9}.get(expected.dtype.name, 0)
    wanted = expected.astype(np.float32)
    return found.shape != wanted.shape or not np.allclose(
        found, wanted, max(1e-3, coarse), max(1e-7, coarse / 8), equal_nan=True
    )


@pytest.mark.parametrize(
    ("mode", "device"), [("floats", "cpu"), ("all", "cpu"), ("known", "cpu"), ("all", "cuda")]
)
def test_node_tests_pass(mode, device, request):
    if device == "cuda":
        request.getfixturevalue("emulator")
    operators = set(driver("--operators").split())
    expected, covered = {}, set()
    for folder in sorted(CASES.iterdir()):
        model = onnx.load(folder / "model.onnx")
        if is_chosen(folder.name, model, operators):
            expected[folder.name] = write_case(folder, model, mode, folder.name)
            covered |= {node.op_type for node in model.graph.node}
    refusals = dict(re.findall(r"^(test_\w+): (.*)", driver(device, *expected), re.M))
    faults = []
    for name, outputs in expected.items():
        reason = next((why for key, why in LEFT_OUT.items() if re.search(key, name)), None)
        if reason or name in refusals:
            faults += (
                [] if reason and reason in refusals.get(name, "") else [(name, refusals.get(name))]
            )
            continue
        found = load_file(f"{name}.out")
        faults += [(name, key) for key in outputs if differs(found[key], outputs[key])]
    print(f"{len(expected) - len(refusals)} of {len(expected)} cases, {len(operators)} operators")
    assert not faults, "\n".join(map(str, faults))
    assert operators - covered == {"RandomNormalLike"}  # which has no node test


def test_a_fractional_index_stays_within_its_axis():
    given = {"data": [[1, 2, 3], [4, 5, 6]], "indices": [[1.9, 0.5, 1], [0, 1.5, -0.5]]}
    tensors = [numpy_helper.from_array(np.float32(v), name) for name, v in given.items()]
    node = helper.make_node("GatherElements", list(given), ["y"])
    graph = helper.make_graph([node], "case", [], [onnx.ValueInfoProto(name="y")], tensors)
    onnx.save(helper.make_model(graph), "case.onnx")
    save_file({}, "case.in")
    assert driver("cpu", "case") == ""
    assert load_file("case.out")["y"].tolist() == [[4, 2, 6], [1, 5, 6]]


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "expected"),
    [
        ("ReduceMax", ["x", "last"], {"keepdims": 0}, [np.nan, 6]),
        ("ReduceMin", ["x", "last"], {"keepdims": 0}, [np.nan, 4]),
        ("GlobalMaxPool", ["image"], {}, [np.nan, 6]),
        ("ArgMax", ["x"], {"axis": 1}, [1, 2]),
        ("ArgMin", ["x"], {"axis": 1}, [1, 0]),
        ("ScatterElements", ["row", "rows", "x"], {"reduction": "max"}, [5, np.nan, 6]),
        ("ScatterElements", ["row", "rows", "x"], {"reduction": "min"}, [1, np.nan, 3]),
    ],
)
def test_an_extreme_does_not_hide_nan(operator, inputs, attributes, expected):
    """NaN is how an index that is out of range reaches the loss."""
    x = np.float32([[1, np.nan, 3], [4, 5, 6]])
    given = {"x": x, "image": x[None]}
    known = {"last": np.int64([1]), "row": np.float32([[5, 5, 5]]), "rows": np.zeros((2, 3), int)}
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, ["y"], **attributes)],
        "case",
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v.shape) for k, v in given.items()],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(v, name) for name, v in known.items()],
    )
    onnx.save(helper.make_model(graph), "case.onnx")
    save_file(given, "case.in")
    assert driver("cpu", "case") == ""
    np.testing.assert_array_equal(load_file("case.out")["y"].ravel(), expected)


def test_the_manual_lists_the_operators():
    page = (Path(__file__).parents[2] / "man/dpt-onnx.7").read_text()
    section = page.split(".Sh OPERATORS")[1].split(".Sh")[0]
    listed = " ".join(line for line in section.splitlines() if not line.startswith("."))
    assert sorted(listed.split()) == sorted(driver("--operators").split())
