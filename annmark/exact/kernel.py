"""An exact product of byte matrices, from onnxruntime."""

import os
from functools import cache
from typing import Any

from numpy.typing import NDArray

# Without VNNI, x86 adds pairs of products in 16 bits and saturates; 2 * 255 * 64 still fits.
SIGNED_PEAK = 64
MOST_COLUMNS = 1 << 15  # keeps the sums far inside 32 bits


def multiply(unsigned: NDArray, signed: NDArray) -> NDArray:
    """`unsigned @ signed` in int32, on the calling thread."""
    return _session().run(["product"], {"unsigned": unsigned, "signed": signed})[0]


@cache
def _session() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnx import parser

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        multiply (uint8[m, k] unsigned, int8[k, n] signed) => (int32[m, n] product) {
            product = MatMulInteger(unsigned, signed)
        }
    """)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
