"""An exact product of byte matrices, from onnxruntime."""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Without VNNI, x86 adds pairs of products in 16 bits and saturates; 2 * 255 * 64 still fits.
SIGNED_PEAKS = (127, 64)
MOST_COLUMNS = 1 << 15  # keeps the sums inside 31 bits
# A model of one MatMulInteger, compiled, since `onnx` is slow to load. Its text is in the tests.
MODEL = (
    b'\x08\x08:\x8f\x01\n,\n\x08unsigned\n\x06signed\x12\x07product"\rMatMulInteger:\x00'
    b"\x12\x08multiply"
    b"Z\x1c\n\x08unsigned\x12\x10\n\x0e\x08\x02\x12\n\n\x03\x12\x01m\n\x03\x12\x01k"
    b"Z\x1a\n\x06signed\x12\x10\n\x0e\x08\x03\x12\n\n\x03\x12\x01k\n\x03\x12\x01n"
    b"b\x1b\n\x07product\x12\x10\n\x0e\x08\x06\x12\n\n\x03\x12\x01m\n\x03\x12\x01n"
    b"B\x04\n\x00\x10\r"
)


def multiply(unsigned: NDArray, signed: NDArray) -> NDArray:
    """`unsigned @ signed` in int32, on the calling thread."""
    return _session().run(["product"], {"unsigned": unsigned, "signed": signed})[0]


@cache
def signed_peak() -> int:
    """How large the signed side may be for this CPU to get products right; 0 if it never does."""
    rng = np.random.default_rng(0)
    for peak in SIGNED_PEAKS:
        unsigned = rng.choice(np.array([0, 1, 255, 255], np.uint8), (128, 131))
        signed = rng.choice(np.array([-peak, 1, peak], np.int8), (131, 67))
        parts = (unsigned, unsigned[:1])  # one row may take another kernel
        if all(
            (multiply(part, signed) == part @ signed.astype(np.float32)).all() for part in parts
        ):
            return peak
    return 0


@cache
def _session() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
