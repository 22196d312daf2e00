"""From instructions to source text, through a dialect."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from opsx.kernels.control import FIRST_GROUP
from opsx.kernels.dialect import NAME, Array, Outline
from opsx.kernels.driver import Kernel, Parameter
from opsx.kernels.ir import WARP_PRODUCT, Access, Builder, Instruction, Region

_WRITES = ("store", "atomic_and", "atomic_or", "atomic_max")
_INLINE_LENGTH = 64


@dataclass(frozen=True)
class Printed:
    kernel: Kernel
    numbers: Sequence[Any]
    """What to pass for each number but the first group's."""
    buffers: Sequence[Array]


def print_kernel(builder: Builder, schedule: str) -> Printed:
    return _Printer(builder).finish(schedule)


class _Printer:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.dialect = builder, builder.dialect
        self.lines: list[str] = []
        self.depth = 1
        self.texts: dict[Instruction, list[str]] = {}
        """The text of each value, in pieces of the dialect's vector width."""
        self.counts: dict[str, int] = {}
        self.numbers: dict[Any, tuple[Parameter, int, Any]] = {
            FIRST_GROUP: (Parameter(FIRST_GROUP, "number"), 0, None)
        }
        self.uses: dict[Instruction, int] = {}
        """How often the text of each value is needed; twice if it is needed in another block."""
        self.live: list[Instruction] = []
        self._find_live(builder.body)
        self.live.reverse()
        self.arrays = self._describe_arrays()

    def _find_live(self, block: list[Instruction]) -> None:
        uses, own = self.uses, set(block)
        for each in reversed(block):
            for inner in reversed(each.blocks):
                self._find_live(inner)
            if each in uses or each.type is None or each.op == "loop":
                self.live.append(each)
                repeats = each.op == "shuffle"
                for arg in each.args:
                    repeats = repeats or arg.lanes < each.lanes
                for arg in each.args:
                    uses[arg] = 2 if repeats or arg in uses or arg not in own else 1

    def _fresh(self, name: str) -> str:
        count = self.counts[name] = self.counts.get(name, 0) + 1
        return f"{name}_{count}" if name != "v" else f"v{count}"

    def _describe_arrays(self) -> dict[Region, Array]:
        accesses: dict[Region, list[Instruction]] = {}
        for instruction in self.live:
            if isinstance(instruction.detail, Access):
                accesses.setdefault(instruction.detail.region, []).append(instruction)
        buffers = sum(region.space == "buffer" for region in accesses)
        assert buffers <= self.builder.capabilities.max_buffers, f"a kernel has {buffers} buffers"
        spare, arrays = self.dialect.views_to_spare(buffers), {}
        for region, found in accesses.items():
            widths = sorted({each.detail.width for each in found if each.detail.aligned})
            if len(widths) > 1 and not self.dialect.addresses_bytes:
                if region.space == "buffer" and len(widths) - 1 <= spare:
                    spare -= len(widths) - 1
                else:
                    widths = [1]
            ops = {each.op for each in found}
            written, atomic = bool(ops.intersection(_WRITES)), "atomic_or" in ops
            name = self._fresh(region.name)
            arrays[region] = Array(name, region, widths, written, atomic, "load" in ops)
        return arrays

    def finish(self, schedule: str) -> Printed:
        self._block(self.builder.body)
        buffers = [array for array in self.arrays.values() if array.region.space == "buffer"]
        local = [array for array in self.arrays.values() if array.region.space != "buffer"]
        numbers = [parameter for parameter, _, _ in self.numbers.values()]
        operations = frozenset(instruction.op for instruction in self.live)
        threads, body = self.builder.threads, "\n".join(self.lines)
        source = self.dialect.kernel(Outline(threads, numbers, buffers, local, operations, body))
        name = f"{schedule}_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
        parameters = (*numbers, *(Parameter(array.name, "buffer") for array in buffers))
        if self.dialect.capabilities.part_alignment:
            parameters += tuple(Parameter(array.name, "start") for array in buffers)
        shares = "barrier" in operations or any(x.region.space == "shared" for x in local)
        is_serial = threads == 1 and not shares
        kernel = Kernel(name, source.replace(NAME, name), threads, parameters, is_serial)
        return Printed(kernel, [source for _, _, source in self.numbers.values()][1:], buffers)

    def _line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def _block(self, block: list[Instruction]) -> None:
        for each in block:
            if each.type is None or each.op == "loop":
                _STATEMENTS[each.op](self, each)
            elif each in self.uses:
                self.texts[each] = self._value(each, inline=self.uses[each] == 1)

    def _nested(self, block: list[Instruction]) -> None:
        self.depth += 1
        self._block(block)
        self.depth -= 1

    def _width(self, instruction: Instruction) -> int:
        return min(instruction.lanes, self.dialect.native_lanes)

    def _text(self, value: Instruction) -> list[str]:
        if value not in self.texts:
            if value.op == "constant":
                text = self.dialect.literal(value.detail, value.type)
            else:
                text = self._word(value) if value.op == "word" else getattr(self.dialect, value.op)
            self.texts[value] = [text]
        return self.texts[value]

    def _word(self, word: Instruction) -> str:
        (whole,) = word.args
        key = FIRST_GROUP if whole.name == FIRST_GROUP else whole
        if key not in self.numbers:
            place = sum(parameter.words for parameter, _, _ in self.numbers.values())
            parameter = Parameter(self._fresh(whole.name), "number", whole.lanes)
            self.numbers[key] = parameter, place, whole.detail
        parameter, place, _ = self.numbers[key]
        return self.dialect.number(parameter, word.detail, place + word.detail)

    def _pieces(self, value: Instruction, user: Instruction) -> list[str]:
        """Return the pieces of an argument, repeated if it has one lane and its user more."""
        if value.lanes == user.lanes:
            return self._text(value)
        width, (text,) = self._width(user), self._text(value)
        piece = self.dialect.vector(value.type, width, [text]) if width > 1 else text
        return [piece] * (user.lanes // width)

    def _lane(self, value: Instruction, lane: int) -> str:
        width = self._width(value)
        text = self._text(value)[lane // width]
        return self.dialect.component(text, value.type, lane % width) if width > 1 else text

    def _name(self, value: Instruction, text: str, lanes: int | None = None) -> str:
        name = self._fresh("v" if value.op == "load" else value.name)
        lanes, changes = lanes or self._width(value), value.op == "variable"
        self._line(self.dialect.declare(value.type, lanes, name, _bare(text), changes=changes))
        return name

    def _value(self, value: Instruction, inline: bool) -> list[str]:
        if value.op == "load":
            return self._load(value)
        if value.op == "shuffle":
            return self._shuffle(value)
        if value.op.startswith(WARP_PRODUCT):
            return self._whole(value)
        pieces = [self._pieces(arg, value) for arg in value.args]
        texts, width = pieces[0], self._width(value)
        if value.op not in ("variable", "read"):
            spell, types = self.dialect.operation, [arg.type for arg in value.args]
            texts = [spell(value.op, value.type, width, types, x) for x in zip(*pieces)]  # noqa: B905
            if inline and len(texts[0]) <= _INLINE_LENGTH:
                return texts
        return [self._name(value, text, width) for text in texts]

    def _whole(self, value: Instruction) -> list[str]:
        args = [self.dialect.vector(x.type, x.lanes, self._text(x)) for x in value.args]
        types = [arg.type for arg in value.args]
        text = self.dialect.operation(value.op, value.type, value.lanes, types, args)
        name = self._name(value, text, value.lanes)
        return [self.dialect.component(name, value.type, at) for at in range(value.lanes)]

    def _shuffle(self, value: Instruction) -> list[str]:
        width, texts = self._width(value), []
        for start in range(0, value.lanes, width):
            picks = value.detail[start : start + width]
            source, first = picks[0]
            whole = self._width(source) == width and first % width == 0
            if whole and picks == tuple((source, first + at) for at in range(width)):
                texts.append(self._text(source)[first // width])
            elif width == 1:
                texts.append(self._lane(source, first))
            else:
                items = [
                    self._lane(*pick) for pick in (picks if len(set(picks)) > 1 else picks[:1])
                ]
                texts.append(self._name(value, self.dialect.vector(value.type, width, items)))
        return texts

    def _narrowed(self, instruction: Instruction) -> tuple[Array, Access, list[str]]:
        """Return an access and its indices: several, if the array has no view that wide."""
        access: Access = instruction.detail
        array, (at,) = self.arrays[access.region], self._text(instruction.args[0])
        if not access.aligned or access.width in array.widths:
            return array, access, [_bare(at)]
        places = [f"{at} * {access.width} + {lane}" for lane in range(access.width)]
        return array, Access(access.region, access.element), places

    def _load(self, value: Instruction) -> list[str]:
        array, access, places = self._narrowed(value)
        if value.lanes == 1 and _steps_with_loop(value.args[0]):
            start, step = (self._text(part)[0] for part in value.args[0].args)
            return [self._name(value, self.dialect.load_in_loop(array, access, start, step))]
        names = [
            self._name(value, self.dialect.load(array, access, at), access.width) for at in places
        ]
        if access.width == self._width(value):
            return names
        return [self.dialect.component(names[0], value.type, at) for at in range(access.width)]

    def _write(self, statement: Instruction) -> None:
        (array, access, places), value = self._narrowed(statement), statement.args[1]
        texts = self._text(value)
        if len(texts) > len(places):
            texts = [self.dialect.vector(value.type, access.width, texts)]
        for at, text in zip(places, texts, strict=True):
            if statement.op == "store":
                self._line(self.dialect.store(array, access, at, _bare(text)))
            else:
                self._line(self.dialect.atomic(statement.op, array, at, _bare(text)))

    def _prefetch(self, statement: Instruction) -> None:
        array, access, places = self._narrowed(statement)
        if text := self.dialect.prefetch(array, access, places[0]):
            self._line(text)

    def _assign(self, statement: Instruction) -> None:
        variable, value = statement.args
        for name, text in zip(self._text(variable), self._pieces(value, statement), strict=True):
            self._line(f"{name} = {_bare(text)};")

    def _loop(self, statement: Instruction) -> None:
        self.texts[statement] = [name := self._fresh(statement.name)]
        if statement in self.builder.copied:
            return self._copies(statement, name)
        for line in self.dialect.loop(name, self._text(statement.args[0])[0], statement.detail):
            self._line(line)
        self._nested(statement.blocks[0])
        self._line("}")

    def _copies(self, statement: Instruction, counter: str) -> None:
        start = len(self.lines)
        self._line("{")
        self._nested(statement.blocks[0])
        self._line("}")
        pieces = re.split(rf"\b{counter}\b", "\n".join(self.lines[start:]))
        turns = (self.dialect.literal(n, statement.type) for n in range(statement.args[0].detail))
        self.lines[start:] = [turn.join(pieces) for turn in turns]

    def _branch(self, statement: Instruction) -> None:
        (condition,) = statement.args
        if condition.op == "constant":
            taken = statement.blocks[:1] if condition.detail else statement.blocks[1:2]
            for block in taken:
                self._block(block)
            return
        self._line(f"if ({_bare(self._text(condition)[0])}) {{")
        for at, block in enumerate(statement.blocks):
            if at:
                self._line("} else {")
            self._nested(block)
        self._line("}")

    def _break(self, _: Instruction) -> None:
        self._line("break;")

    def _barrier(self, statement: Instruction) -> None:
        self._line(self.dialect.buffer_barrier if statement.detail else self.dialect.barrier)


_STATEMENTS: dict[str, Callable[[_Printer, Instruction], None]] = {
    **dict.fromkeys(_WRITES, _Printer._write),
    "prefetch": _Printer._prefetch,
    "assign": _Printer._assign,
    "loop": _Printer._loop,
    "branch": _Printer._branch,
    "break": _Printer._break,
    "barrier": _Printer._barrier,
}


def _steps_with_loop(index: Instruction) -> bool:
    if index.op != "index_add":
        return False
    step = index.args[1]
    return (step.args[0] if step.op == "index_multiply" else step).op == "loop"


def _bare(text: str) -> str:
    """Drop parentheses that enclose the whole text."""
    if text[0] != "(" or text[-1] != ")":
        return text
    depth = 0
    for closed in text[:-1].split(")")[:-1]:
        depth += closed.count("(") - 1
        if depth == 0:
            return text
    return text[1:-1]
