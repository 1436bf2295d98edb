"""Truncated, damaged and lying files are refused by their cause, in 2 GB, and leave nothing."""

import gzip
import io
import os
import resource
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import h5py
import netCDF4
import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from sdf_samples import write_sdf
from tools import dpt, program

NOISE = np.random.default_rng(0).random((400, 50), np.float32)


def cap_memory():
    # ASan reserves terabytes of addresses.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))


def refusal(source):
    os.makedirs("out", exist_ok=True)
    command = [program("shard"), "pack", "-o", "out/set", f"x={source}"]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, preexec_fn=cap_memory
    )
    assert (done.returncode, os.listdir("out")) == (1, []), done.stderr
    assert source.split(":")[0] in done.stderr
    assert "out of memory" not in done.stderr
    assert "crashed" not in done.stderr
    return done.stderr


def npy(shape, data=b""):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def sound_file(name):
    """Each has checksums, but for .npy."""
    if name == "f.npy":
        np.save(name, NOISE)
    elif name == "f.npz":
        np.savez(name, x=NOISE)
    elif name == "f.h5":
        with h5py.File(name, "w") as file:
            file.create_dataset("x", data=NOISE, compression="gzip")
    elif name == "f.nc":
        with netCDF4.Dataset(name, "w") as file:
            axes = [
                file.createDimension(*axis) for axis in zip(("time", "n"), NOISE.shape, strict=True)
            ]
            file.createVariable("x", "f4", axes, zlib=True)[:] = NOISE
    elif name == "f.nii.gz":
        nibabel.Nifti1Image(NOISE, np.eye(4)).to_filename(name)
    elif name == "f.png":
        Image.fromarray((255 * NOISE).astype(np.uint8)).save(name)
    elif name == "f.sdf.gz":
        write_sdf("f.sdf", [9] * 50)
        Path(name).write_bytes(gzip.compress(Path("f.sdf").read_bytes()))
    else:
        np.savetxt(name, NOISE.ravel())
    return bytearray(Path(name).read_bytes())


CHECKED = ["f.npz", "f.h5", "f.nc", "f.nii.gz", "f.png", "f.sdf.gz", "f.csv.gz"]


@pytest.mark.parametrize("name", ["f.npy", *CHECKED])
def test_a_cut_anywhere(name):
    whole = sound_file(name)
    for size in (0, 5, 100, len(whole) // 2, len(whole) - 3):
        Path(name).write_bytes(whole[:size])
        refusal(name)


@pytest.mark.parametrize("name", CHECKED)
def test_a_flipped_bit(name):
    whole = sound_file(name)
    whole[len(whole) * 3 // 4] ^= 4
    Path(name).write_bytes(whole)
    refusal(name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy((10**9, 1000), b"12345678"), "cut short: it holds 1 of 1000000000 x 1000 values"),
        (npy((2**40, 2**40)), "is impossible"),
        (npy((2**70,)), "is impossible"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{}", "its header claims 2147483647 bytes"),
    ],
)
def test_a_lying_npy_header(content, cause):
    Path("f.npy").write_bytes(content)
    assert cause in refusal("f.npy")


def test_pickles():
    np.save("f.npy", np.array([{}], object))
    np.savez("f.npz", x=np.array([{}], object))
    assert "pickled" in refusal("f.npy")
    assert "pickled" in refusal("f.npz")


@pytest.mark.parametrize(
    ("name", "piece", "cause"),
    [
        ("f.csv.gz", b"0\n", "as a gzip bomb does"),
        ("f.csv.gz", b"\n", "as a gzip bomb does"),
        ("f.csv.gz", b"a", "line 1 is longer than 16 MiB"),
        ("f.csv.gz", b"\0", "holds a zero byte"),
        ("f.sdf.gz", b"a\n", "no $$$$ line"),
    ],
)
def test_a_gzip_bomb(name, piece, cause):
    Path(name).write_bytes(gzip.compress(piece * 2**23) * 2000)
    assert cause in refusal(name)


def test_an_archive_that_claims_more_than_it_has():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy((4 * 10**8,), bytes(10**5)))
        archive.getinfo("x.npy").file_size = 33 * 10**8
    Path("f.npz").write_bytes(file.getvalue())
    assert "it claims 3.3 GB of values but stores only" in refusal("f.npz")


def test_arrays_that_were_never_written():
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("long", (10**12, 4), "f4", chunks=(1000, 4))
        file.create_dataset("wide", (2, 10**10), "f4", chunks=(1, 1000))
    assert "it claims 16 TB of values but stores only 0 B" in refusal("f.h5:long")
    assert "would take 40 GB, and the limit is 1 GiB" in refusal("f.h5:wide")
    with netCDF4.Dataset("f.nc", "w") as file:
        file.createVariable("v", "i4", [file.createDimension("time", 10**11)], chunksizes=[1000])
    assert "it claims 400 GB of values" in refusal("f.nc")


@pytest.mark.parametrize(
    ("shape", "cause"), [((10**12, 3), "claims 1000000000000 samples"), ((3, 10**12), "1 GiB")]
)
def test_a_sparse_matrix_of_absurd_size(shape, cause):
    sparse.save_npz("f.npz", sparse.coo_matrix(([1.0], ([0], [0])), shape))
    assert cause in refusal("f.npz")


@pytest.mark.parametrize(
    ("kind", "dim", "cause"),
    [
        (nibabel.Nifti1Image, [3, 30000, 30000, 30000], "the limit is 1 GiB"),
        (nibabel.Nifti1Image, [3, 600, 600, 600], "cut short"),
        (nibabel.Nifti2Image, [3, 2**40, 2**40, 2**40], "is impossible"),
        (nibabel.Nifti2Image, [5000, 2, 2, 2], "header is missing or damaged"),
    ],
)
def test_a_lying_nifti_header(kind, dim, cause):
    image = kind(NOISE[..., None], np.eye(4))
    content = bytearray(image.to_bytes())
    layout = image.header.template_dtype
    np.frombuffer(content, layout, 1)["dim"][0, :4] = dim
    Path("f.nii").write_bytes(content)
    assert cause in refusal("f.nii")


def test_a_classic_netcdf_header_that_claims_a_billion_dimensions():
    Path("f.nc").write_bytes(b"CDF\x01" + struct.pack(">III", 0, 10, 2**30) + bytes(64))
    assert "its header is damaged" in refusal("f.nc")


def test_a_stream_that_claims_terabytes():
    frame = b"\x89DPT\r\n\0I" + struct.pack("<QQI", 0, 2**45, 0)
    Path("stream").write_bytes(frame + struct.pack("<I", zlib.crc32(frame)) + b"{}")
    assert "the stream is cut short" in dpt("shard", "verify", "stream", status=1)
