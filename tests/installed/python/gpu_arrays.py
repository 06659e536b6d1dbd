"""Passes one library's GPU arrays to mpi4py: gpu_arrays.py CASE.

The driver says what kind of memory an array really is, and NumPy checks the values.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from mpi4py import MPI

# One message of each route. The last spans several of PyTorch's 20 MiB chunks.
COUNTS = [1, 3000, 12_000_003]
ANY_GPU_MEMORY = {"cudaMalloc", "pool", "virtual"}

world = MPI.COMM_WORLD


@dataclass
class Arrays:
    """`upload` has finished when it returns."""

    kinds: set[str]
    upload: Callable[[np.ndarray], Any]
    download: Callable[[Any], np.ndarray]
    writable: bool = True
    as_buffer: Callable[[Any], Any] = lambda array: array


def cupy_arrays(kind: str) -> Arrays:
    import cupy

    cupy.cuda.Device(world.rank % cupy.cuda.runtime.getDeviceCount()).use()
    if kind == "pool":
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    elif kind == "managed":
        cupy.cuda.set_allocator(cupy.cuda.malloc_managed)

    def upload(values: np.ndarray) -> Any:
        array = cupy.asarray(values)
        cupy.cuda.get_current_stream().synchronize()
        return array

    return Arrays({kind}, upload, cupy.asnumpy)


def torch_arrays() -> Arrays:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    torch.cuda.set_device(world.rank % torch.cuda.device_count())

    def upload(values: np.ndarray) -> Any:
        tensor = torch.from_numpy(values).cuda()
        torch.cuda.synchronize()
        return tensor

    return Arrays({"virtual"}, upload, lambda tensor: tensor.cpu().numpy())


def numba_arrays() -> Arrays:
    from numba import cuda

    cuda.select_device(world.rank % len(cuda.gpus))

    def upload(values: np.ndarray) -> Any:
        array = cuda.to_device(values)
        cuda.synchronize()
        return array

    return Arrays(ANY_GPU_MEMORY, upload, lambda array: array.copy_to_host())


def jax_arrays() -> Arrays:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    gpus = jax.devices("gpu")
    gpu = gpus[world.rank % len(gpus)]

    def upload(values: np.ndarray) -> Any:
        return jax.device_put(values, gpu).block_until_ready()

    # mpi4py asks DLPack for no synchronisation with the stream -1, which JAX takes for a handle.
    def as_buffer(array: Any) -> Any:
        return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__)

    return Arrays(ANY_GPU_MEMORY, upload, np.asarray, False, as_buffer)


CASES: dict[str, Callable[[], Arrays]] = {
    "cupy": lambda: cupy_arrays("cudaMalloc"),
    "cupy-pool": lambda: cupy_arrays("pool"),
    "cupy-managed": lambda: cupy_arrays("managed"),
    "torch-expandable": torch_arrays,
    "numba": numba_arrays,
    "jax": jax_arrays,
}


def kind_of(array: Any) -> str:
    driver = ctypes.CDLL("libcuda.so.1")
    address = ctypes.c_uint64(array.__cuda_array_interface__["data"][0])

    def attribute(number: int) -> int:
        value = ctypes.c_uint64(0)
        driver.cuPointerGetAttribute(ctypes.byref(value), number, address)
        return value.value

    memory_type, is_managed, legacy_ipc, pool = (attribute(number) for number in (2, 8, 10, 17))
    assert memory_type == 2, "it is not GPU memory"
    if is_managed:
        return "managed"
    if pool:
        return "pool"
    if legacy_ipc:
        return "cudaMalloc"
    chunk = ctypes.c_uint64()
    assert driver.cuMemRetainAllocationHandle(ctypes.byref(chunk), address) == 0, "it is of no known kind"
    driver.cuMemRelease(chunk)
    return "virtual"


def exchange(arrays: Arrays, count: int) -> str:
    def values(factor: int) -> np.ndarray:
        return (np.arange(1, count + 1, dtype=np.int32) % 1021 * factor).astype(np.float32)

    def receive(call: Callable[[Any], None], expected: np.ndarray) -> None:
        into = arrays.upload(values(-1)) if arrays.writable else values(-1)
        call(into)
        assert np.array_equal(arrays.download(into), expected), f"wrong values among {count}"

    own = arrays.upload(values(world.rank + 1))
    kind, sent = kind_of(own), arrays.as_buffer(own)
    assert kind in arrays.kinds, f"the memory is {kind}, and not {arrays.kinds}"
    total = values(world.size * (world.size + 1) // 2)
    before, after = (world.rank - 1) % world.size, (world.rank + 1) % world.size
    receive(lambda into: world.Allreduce(sent, into), total)
    receive(lambda into: world.Sendrecv(sent, after, recvbuf=into, source=before), values(before + 1))
    if arrays.writable:
        world.Allreduce(MPI.IN_PLACE, own)
        assert np.array_equal(arrays.download(own), total), f"wrong values in place among {count}"
    return kind


def main(case: str) -> None:
    assert "This is Weft" in MPI.Get_library_version()
    arrays = CASES[case]()
    kinds = {exchange(arrays, count) for count in COUNTS}
    world.Barrier()
    if world.rank == 0:
        print(f"{case}: right values on {world.size} ranks, in {' and '.join(sorted(kinds))} memory")


if __name__ == "__main__":
    main(sys.argv[1])
