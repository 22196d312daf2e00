"""The conformance kit: `pytest --pyargs opsx.testing --opsx-backend=NAME`.

One `Table` of samples for each operator drives every check. The tables are found as globals, or in
global lists, of the modules in `opsx.testing.samples` and of each plugin's modules:

    TABLES = [
        Table(opsx.log, unary(), FLOATS, TRANSCENDENTAL, values=between(0.01, 100)),
        Table(opsx.matmul, [call(data(7, 13), data(13, 5))], NUMBERS, RANDOM_DOT),
    ]
"""

from opsx.core.dtypes import DTYPES, FLOATS, INTEGERS
from opsx.testing.table import (
    BROADCASTS,
    DTYPE,
    REDUCTIONS,
    SHAPES,
    Input,
    Sample,
    Table,
    binary,
    call,
    data,
    reducing,
    unary,
)
from opsx.testing.tolerances import (
    ARITHMETIC,
    COMPOSITE,
    DOT,
    EXACT,
    IDENTICAL,
    PRODUCT,
    RANDOM_DOT,
    SUM,
    TRANSCENDENTAL,
    Result,
    Tolerance,
    absolute,
    of_largest,
    relative,
    summed,
    ulps,
)
from opsx.testing.values import among, anything, between, distinct, extremes, magnitudes, nonfinite

NUMBERS = (*INTEGERS, *FLOATS)

__all__ = [
    "ARITHMETIC",
    "BROADCASTS",
    "COMPOSITE",
    "DOT",
    "DTYPE",
    "DTYPES",
    "EXACT",
    "FLOATS",
    "IDENTICAL",
    "INTEGERS",
    "NUMBERS",
    "PRODUCT",
    "RANDOM_DOT",
    "REDUCTIONS",
    "SHAPES",
    "SUM",
    "TRANSCENDENTAL",
    "Input",
    "Result",
    "Sample",
    "Table",
    "Tolerance",
    "absolute",
    "among",
    "anything",
    "between",
    "binary",
    "call",
    "data",
    "distinct",
    "extremes",
    "magnitudes",
    "nonfinite",
    "of_largest",
    "reducing",
    "relative",
    "summed",
    "ulps",
    "unary",
]
