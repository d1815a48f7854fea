"""tenon/dlpack.h agrees with the real dlpack.h, which PyTorch's wheel carries."""

import os
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "c" / "include"
EXCHANGE_API = ROOT / "python" / "src" / "exchange_api.h"
REAL = str(distribution("torch").locate_file("torch/include/ATen/dlpack.h"))

STRUCTS = {
    ("DLPackVersion", "tn_dl_version"): "major minor",
    ("DLDevice", "tn_device"): "device_type:type device_id:index",
    ("DLDataType", "tn_dl_data_type"): "code bits lanes",
    ("DLTensor", "tn_dl_tensor"): "data device ndim dtype shape strides byte_offset",
    ("DLManagedTensor", "tn_dl_managed_tensor"): "dl_tensor manager_ctx deleter",
    ("DLManagedTensorVersioned", "tn_dl_managed_tensor_versioned"): (
        "version manager_ctx deleter flags dl_tensor"
    ),
    ("DLPackExchangeAPIHeader", "tn_dl_exchange_header"): "version prev_api",
    ("DLPackExchangeAPI", "tn_dl_exchange_api"): (
        "header managed_tensor_from_py_object_no_sync current_work_stream"
    ),
}
CONSTANTS = [
    ("DLPACK_MAJOR_VERSION", "TN_DLPACK_MAJOR_VERSION"),
    ("DLPACK_MINOR_VERSION", "TN_DLPACK_MINOR_VERSION"),
    ("DLPACK_FLAG_BITMASK_READ_ONLY", "TN_DLPACK_FLAG_READ_ONLY"),
    ("DLPACK_FLAG_BITMASK_IS_COPIED", "TN_DLPACK_FLAG_IS_COPIED"),
    ("kDLCPU", "TN_DEVICE_CPU"),
    ("kDLCUDA", "TN_DEVICE_CUDA"),
]


def equalities():
    yield from CONSTANTS
    for (real, ours), fields in STRUCTS.items():
        yield f"sizeof({real})", f"sizeof({ours})"
        for field in fields.split():
            names = field.split(":")
            yield f"offsetof({real}, {names[0]})", f"offsetof({ours}, {names[-1]})"
            yield f"sizeof((({real} *)0)->{names[0]})", f"sizeof((({ours} *)0)->{names[-1]})"


@pytest.mark.parametrize("headers", [(REAL, "tenon.h"), ("tenon.h", REAL)])
def test_layouts_match_in_either_order(headers):
    lines = [f'#include "{header}"' for header in (*headers, EXCHANGE_API)]
    lines += [f'_Static_assert({real} == {ours}, "{ours}");' for real, ours in equalities()]
    compiler = [os.environ.get("CC", "cc"), "-std=c11", "-Wall", "-Werror", "-fsyntax-only"]
    result = subprocess.run(
        [*compiler, f"-I{INCLUDE}", "-xc", "-"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
