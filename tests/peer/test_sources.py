"""dpt-shard reads what NumPy, h5py, AnnData and pandas write, and they read what it writes."""

import io
import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import sparse
from tools import dpt


def packed(*sources):
    dpt("shard", "pack", "--force", "-o", "set", *sources)
    dpt("shard", "dump", "-o", "x.npy", "set")
    return np.load("x.npy")


def column(name):
    text = dpt("shard", "dump", "--field", name, "set")
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False).iloc[:, 0].tolist()


def fields():
    return json.loads(dpt("shard", "info", "--json", "set"))["fields"]


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "i1", ">i2", "<u4", ">i8", "u1", "?"])
def test_arrays_of_every_type(dtype):
    x = np.arange(60).reshape(5, 3, 4).astype(dtype)
    np.save("c.npy", x)
    np.save("fortran.npy", np.asfortranarray(x))
    with h5py.File("f.h5", "w") as file:
        file["only"] = x
    for source in ("c.npy", "fortran.npy", "f.h5"):
        np.testing.assert_array_equal(packed(f"x={source}"), x)


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_compressed_chunks(compression):
    x = np.random.default_rng(0).poisson(0.1, (3000, 50)).astype(np.float32)
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("a/x", data=x, chunks=(77, 9), compression=compression, shuffle=True)
    np.testing.assert_array_equal(packed("x=f.h5:a/x"), x)


def test_texts_and_records():
    names = ["μ", "e", "τ", "e"]
    np.save("names.npy", np.array(names))
    with h5py.File("f.h5", "w") as file:
        file["varying"] = names
        file["fixed"] = np.array([name.encode() for name in names])
        file["jets"] = np.array([(i, i / 2) for i in range(4)], [("n", "i4"), ("pt", "f8")])
    for source in ("names.npy", "f.h5:varying", "f.h5:fixed"):
        assert packed("x=f.h5:jets/pt", f"y={source}").tolist() == [0, 0.5, 1, 1.5]
        assert column("y") == names
        assert fields()["y"]["classes"] == ["e", "μ", "τ"]


def cells(matrix):
    rng = np.random.default_rng(0)
    x = rng.poisson(0.3, (40, 25)).astype(np.float32)
    x[7] = 0
    obs = pd.DataFrame(
        {
            "kind": pd.Categorical(rng.choice(["T", "B", "NK"], 40), categories=["T", "NK", "B"]),
            "depth": pd.array([None, *range(39)], dtype="Int64"),
        },
        index=[f"cell{i}" for i in range(40)],
    )
    var = pd.DataFrame(index=[f"gene{i}" for i in range(25)])
    return x, anndata.AnnData(matrix(x), obs, var, layers={"twice": matrix(2 * x)})


@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(matrix, compression):
    x, data = cells(matrix)
    data.write_h5ad("f.h5ad", compression=compression)
    sources = "x=f.h5ad", "label=f.h5ad:obs/kind", "depth=f.h5ad:obs/depth"
    np.testing.assert_array_equal(packed("--fill", -1, *sources), x)
    assert column("id") == data.obs_names.tolist()
    assert column("label") == data.obs.kind.tolist()
    assert column("depth") == [str(i) for i in range(-1, 39)]
    assert fields()["x"]["features"] == data.var_names.tolist()
    np.testing.assert_array_equal(packed("x=f.h5ad:layers/twice"), 2 * x)


def write_sparse(kind, **arrays):
    anndata.AnnData(kind((2, 2), dtype=np.float32)).write_h5ad("f.h5ad")
    with h5py.File("f.h5ad", "r+") as file:
        for name, values in arrays.items():
            del file["X"][name]
            file["X"][name] = values


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_matrix])
def test_unsorted_repeated_and_damaged_indices(kind):
    data, indices = [1.0, 2.0, 4.0, 8.0], [1, 0, 1, 0]
    write_sparse(kind, data=data, indices=indices, indptr=[0, 3, 4])
    np.testing.assert_array_equal(packed("x=f.h5ad"), kind((data, indices, [0, 3, 4])).toarray())
    for damage in ({"indices": [1, 0, 2, 0]}, {"indptr": [0, -(2**31), 4]}, {"indptr": [0, 3, 9]}):
        write_sparse(kind, **({"data": data, "indices": indices, "indptr": [0, 3, 4]} | damage))
        assert "f.h5ad" in dpt("shard", "pack", "-o", "damaged", "x=f.h5ad", status=1)


def test_a_table_from_pandas():
    table = pd.DataFrame({"a": [0.1, 1e-30, -3.5], "b, c": [1, 2, 3], "y": ['"q"', "x\ny", "z"]})
    table.to_csv("t.csv")
    x = packed("x=t.csv:a", "n=t.csv:b, c", "y=t.csv:y")
    assert x.tolist() == table.a.tolist()
    assert column("n") == ["1", "2", "3"]
    assert column("y") == table.y.tolist()


def test_shards_open_with_the_safetensors_library():
    x, data = cells(sparse.csr_matrix)
    data.write_h5ad("f.h5ad")
    packed("x=f.h5ad")
    shard = safetensors.numpy.load_file("set/shard-00000.safetensors")
    parts = shard["x.values"], shard["x.indices"], shard["x.offsets"]
    np.testing.assert_array_equal(sparse.csr_matrix(parts, x.shape).toarray(), x)
    assert shard["id.values"][: shard["id.offsets"][1]].tobytes() == b"cell0"
