"""A chain of operators that a compiler can fuse."""

import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Setup

P = 0.25


def cases(scale):
    shape = scale.matrices["large"]

    def in_torch(x, alpha):
        return F.dropout(torch.where(x < 0, alpha * x, x), P).mean(1)

    def best_in_torch(x, _):
        if x.is_cuda:
            return torch.compile(in_torch)
        return lambda x, alpha: F.dropout(F.prelu(x, alpha), P).mean(1)

    forms = {
        "opsx": opsx.jit(lambda x, alpha: opsx.mean(opsx.dropout(opsx.prelu(x, alpha), P), 1)),
        "torch": Setup(best_in_torch),
        "tinygrad": lambda x, alpha: (x < 0).where(alpha * x, x).dropout(P).mean(1),
    }
    inputs = Input(shape), Input(shape[1:], weight=True)
    yield Case("chain", "prelu, dropout, mean", "large", inputs, forms, kind="chain", judge=_judge)


def _judge(means, x, alpha):
    """The means must scatter around those without dropout, by just as much as dropout makes."""
    y = torch.where(x < 0, alpha * x, x)
    spread = (y.square().sum(1) * P / (1 - P)).sqrt() / x.shape[1]
    scores = (means - y.mean(1)) / spread
    if scores.abs().max() > 7 or abs(scores.std() - 1) > 0.1:
        return f"its deviations have the spread {scores.std():.2f}, not 1"
    return None
