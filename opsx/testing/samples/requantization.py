"""Fixed-point rescaling."""

import opsx
from opsx.testing import EXACT, Table, among, between, call, data, extremes, unary

_MULTIPLIERS = between(2**30, 2**31 - 1)

_REQUANTIZE = [
    *unary(1_518_500_250, -3, 5, "int8"),
    # Halves and quarters make ties in both roundings.
    *(call(data(1031), 2**30, shift, 0, "int16") for shift in (-2, -1, 0, 1, 4)),
    *(
        call(data(1031, values=between(-(2**31), 2**31 - 1)), 2**31 - 1, shift, 3, dtype).only(
            "int32"
        )
        for shift, dtype in [(-31, "int8"), (-24, "uint8"), (-17, "uint16"), (0, "int16")]
    ),
    *(
        call(
            data(5, 5, 5),
            data(5, dtype="int32", values=_MULTIPLIERS),
            data(5, dtype="int32", values=among(-40, -7, -3, -1, 0, 2, 40)),
            data(5, dtype="uint8", values=between(0, 255)),
            "uint8",
            axis=axis,
        )
        for axis in (0, 1, -1)
    ),
    call(data(4), 2**30, 0, 200, "int8").fails(opsx.ArgumentError),
    call(data(4), 0.5, 0, 0, "int8").fails(opsx.DTypeError),
    call(data(4), 2**30, 0, 0, "int32").fails(opsx.DTypeError),
]

TABLES = [
    Table(
        opsx.requantize, _REQUANTIZE, ("int32", "int16", "int8", "uint8"), EXACT, special=extremes
    )
]
