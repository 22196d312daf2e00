"""opsx beside its peers: `python -m benchmarks`. See docs/benchmarks.md."""

import os

# These would hold OpenBLAS to an older processor's kernels. It reads them when NumPy loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
