import numpy as np
import onnx
import onnx.parser

from annmark.exact import kernel

TEXT = """
<ir_version: 8, opset_import: ["": 13]>
multiply (uint8[m, k] unsigned, int8[k, n] signed) => (int32[m, n] product) {
    product = MatMulInteger(unsigned, signed)
}
"""


def test_the_compiled_model_is_that_of_its_text():
    assert onnx.load_from_string(kernel.MODEL) == onnx.parser.parse_model(TEXT)


def test_a_cpu_that_saturates_pairs_gets_a_peak_that_it_can_hold(monkeypatch):
    def saturating(unsigned, signed):
        products = unsigned[:, :, None].astype(int) * signed
        pairs = np.add.reduceat(products, np.arange(0, len(signed), 2), axis=1)
        return pairs.clip(-(2**15), 2**15 - 1).sum(axis=1)

    monkeypatch.setattr(kernel, "multiply", saturating)
    assert kernel.signed_peak.__wrapped__() == 64


def test_the_product_is_exact():
    rng = np.random.default_rng(0)
    unsigned = rng.integers(256, size=(7, 33), dtype=np.uint8)
    signed = rng.integers(
        -kernel.signed_peak(), kernel.signed_peak(), (33, 5), np.int8, endpoint=True
    )
    assert np.array_equal(kernel.multiply(unsigned, signed), unsigned.astype(int) @ signed)
