"""The kernel language, for plugins that add a lowering or a dialect. See docs/kernels.md."""

from opsx.core.dtypes import DType
from opsx.core.sizes import ceil_div, derive, holds, varies
from opsx.kernels.control import (
    Variable,
    barrier,
    below,
    branch,
    break_if,
    guarded,
    loop,
    masked,
    otherwise,
    thread,
)
from opsx.kernels.conversions import truncate
from opsx.kernels.dialect import C_OPERATIONS, NAME, Array, Dialect, Outline
from opsx.kernels.expr import (
    Expr,
    as_expr,
    builtin,
    constant,
    isnan,
    join,
    maximum,
    minimum,
    multiply_add,
    multiply_high,
    select,
    shuffle,
    strict,
)
from opsx.kernels.index import Coordinates, Index, arrange, divides, lane, ravel, unravel
from opsx.kernels.ir import Access, Region
from opsx.kernels.job import Job, Reader, require
from opsx.kernels.math.exponential import exp
from opsx.kernels.math.rounding import exact_divide, round_away, round_even
from opsx.kernels.rules import Map, Schedule, elementwise, pointwise
from opsx.kernels.schedules.fold import Fold
from opsx.kernels.schedules.items import each_item
from opsx.kernels.schedules.map import sweep
from opsx.kernels.schedules.scatter import Scatter
from opsx.kernels.storage import LocalArray, Memory

__all__ = [
    "C_OPERATIONS",
    "NAME",
    "Access",
    "Array",
    "Coordinates",
    "DType",
    "Dialect",
    "Expr",
    "Fold",
    "Index",
    "Job",
    "LocalArray",
    "Map",
    "Memory",
    "Outline",
    "Reader",
    "Region",
    "Scatter",
    "Schedule",
    "Variable",
    "arrange",
    "as_expr",
    "barrier",
    "below",
    "branch",
    "break_if",
    "builtin",
    "ceil_div",
    "constant",
    "derive",
    "divides",
    "each_item",
    "elementwise",
    "exact_divide",
    "exp",
    "guarded",
    "holds",
    "isnan",
    "join",
    "lane",
    "loop",
    "masked",
    "maximum",
    "minimum",
    "multiply_add",
    "multiply_high",
    "otherwise",
    "pointwise",
    "ravel",
    "require",
    "round_away",
    "round_even",
    "select",
    "shuffle",
    "strict",
    "sweep",
    "thread",
    "truncate",
    "unravel",
    "varies",
]
