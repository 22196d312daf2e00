"""Each operator alone agrees with LiteRT's reference kernels.

`ref` runs every case, and each other device a seeded share of them; with `--opsx-full`, all.
"""

import opsx
from opsx.frontends.tflite.converter import CONVERTERS, INTEGER_CONVERTERS
from opsx.testing.options import listed
from tests.tflite_frontend import cases_elementwise, cases_layers, cases_layout
from tests.tflite_frontend.cases import is_in_share
from tests.tflite_frontend.tools import assert_agrees

CASES = cases_elementwise.case.found | cases_layout.case.found | cases_layers.case.found
PARTS = {"ref": 1, "gles": 6, "cl": 30}


def pytest_generate_tests(metafunc):
    if "key" in metafunc.fixturenames:
        everything = metafunc.config.getoption("--opsx-full")
        pairs = [
            (device, key)
            for device in listed(metafunc.config, "--opsx-backend") or PARTS
            for key in CASES
            if everything or is_in_share(key, device, PARTS.get(device, 6))
        ]
        metafunc.parametrize(("device", "key"), pairs)


def test_an_operator_agrees_with_litert(device, key):
    graph, options = CASES[key]
    with opsx.prefer(device, fallback=False):
        assert_agrees(graph, **options)


def test_every_converter_has_a_case():
    operators = [graph.operators[0] for graph, _ in CASES.values()]
    in_larger_models = {
        *("CALL", "IF", "WHILE", "STABLEHLO_COMPOSITE", "DENSIFY"),
        *("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS"),
        *("'Convolution2DTransposeBias'", "'TFLite_Detection_PostProcess'"),
    }
    assert CONVERTERS.keys() - {each.name for each in operators} == in_larger_models
    quantized = {each.name for each in operators if each.inputs[0].scale is not None}
    assert INTEGER_CONVERTERS.keys() <= quantized
