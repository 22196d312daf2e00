"""The kernel language, for plugins that add a lowering or a dialect. See docs/kernels.md."""

from opsx.core.dtypes import DType
from opsx.kernels.dialect import C_OPERATIONS, NAME, Array, Dialect, Outline
from opsx.kernels.ir import Access

__all__ = ["C_OPERATIONS", "NAME", "Access", "Array", "DType", "Dialect", "Outline"]
