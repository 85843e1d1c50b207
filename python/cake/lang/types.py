"""Element types, and the annotations of a kernel's arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class DType:
    """An element type. Calling it converts a number or a value: `f32(0)`."""

    name: str
    ir: str
    bits: int
    is_float: bool

    def __repr__(self) -> str:
        return self.name

    def __call__(self, value: Any) -> Any:
        from cake.lang.arithmetic import convert

        return convert(value, self)

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8


i1 = DType("i1", "i1", 1, False)
i8 = DType("i8", "i8", 8, False)
i16 = DType("i16", "i16", 16, False)
i32 = DType("i32", "i32", 32, False)
i64 = DType("i64", "i64", 64, False)
f8e4m3 = DType("f8e4m3", "f8E4M3FN", 8, True)
f8e5m2 = DType("f8e5m2", "f8E5M2", 8, True)
f16 = DType("f16", "f16", 16, True)
bf16 = DType("bf16", "bf16", 16, True)
f32 = DType("f32", "f32", 32, True)

DTYPES = {t.name: t for t in (i1, i8, i16, i32, i64, f8e4m3, f8e5m2, f16, bf16, f32)}
DTYPES_BY_IR = {t.ir: t for t in DTYPES.values()}


@dataclass(frozen=True)
class TensorOption:
    """`strided` or `align(n)` in an annotation."""

    ir: str


strided = TensorOption("strided")


def align(size: int) -> TensorOption:
    """The tensor's address and free strides are multiples of `size` bytes, rather than 16."""
    return TensorOption(f"align {size}")


@dataclass(frozen=True)
class TensorAnnotation:
    """The element type, the dimensions and the options, as the author wrote them."""

    access: str
    entries: tuple[Any, ...]


class _Access:
    def __class_getitem__(cls, entries: Any) -> TensorAnnotation:
        entries = entries if isinstance(entries, tuple) else (entries,)
        return TensorAnnotation(cls.__name__.lower(), entries)


class In(_Access):
    """A tensor that is only read: `In[bf16, "M", "K"]`."""


class Out(_Access):
    """A tensor of which every element is written."""


class InOut(_Access):
    """A tensor that is read and written."""
