from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, final, type_check_only

from typing_extensions import Buffer, CapsuleType

__version__: str

@type_check_only
class _SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: None = ...) -> Any: ...  # noqa: ANN401

_Inputs: TypeAlias = Mapping[str, Buffer | _SupportsDLPack]
_Shape: TypeAlias = tuple[int, ...]

class Error(Exception):
    status: str

class ExchangeError(Error, BufferError): ...

class ValueInfo(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None

class Step(NamedTuple):
    node: str
    op_type: str
    algorithm: str
    device: str
    input_shapes: tuple[_Shape | None, ...]
    output_shapes: tuple[_Shape | None, ...]
    start_ns: int
    duration_ns: int

@final
class Tensor:
    @property
    def shape(self) -> _Shape: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def read_only(self) -> bool: ...
    def to(self, device: str) -> Tensor: ...
    def view(self, dtype: str) -> Tensor: ...
    def __array__(self, dtype: object = None, *, copy: bool | None = None) -> Any: ...  # noqa: ANN401
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Model:
    def __new__(
        cls,
        source: str | PathLike[str] | Buffer,
        *,
        threads: int = 0,
        device: str = "cpu",
        precision: Literal["exact", "fast"] = "exact",
        optimize: bool = True,
        external_data_folder: str | PathLike[str] | None = None,
        tune: bool = False,
        tuning_cache: str | PathLike[str] | None = None,
        overridable: Collection[str] = (),
        memory_limit: int = 0,
    ) -> Self: ...
    @property
    def inputs(self) -> tuple[ValueInfo, ...]: ...
    @property
    def outputs(self) -> tuple[ValueInfo, ...]: ...
    def run(
        self, inputs: _Inputs, outputs: Iterable[str] | None = None, *, timeout: float | None = None
    ) -> dict[str, Tensor]: ...
    def trim(self) -> None: ...
    def profile(self, inputs: _Inputs, outputs: Iterable[str] | None = None) -> list[Step]: ...
    def __reduce__(self) -> tuple[Any, tuple[Any]]: ...
    def runner(self) -> Runner: ...

@final
class Runner:
    @property
    def length(self) -> int: ...
    def run(
        self, inputs: _Inputs, outputs: Iterable[str] | None = None, *, timeout: float | None = None
    ) -> dict[str, Tensor]: ...
    def profile(self, inputs: _Inputs, outputs: Iterable[str] | None = None) -> list[Step]: ...
    def carry(
        self,
        output: str,
        input: str,
        *,
        axis: int | None = None,
        limit: int | None = None,
        keep: bool = False,
    ) -> None: ...
    def carry_key_values(self, limit: int, /) -> None: ...
    def reset(self) -> None: ...
    def truncate(self, length: int, /) -> None: ...
    def get_state(self, input: str, /) -> Tensor: ...
    def set_state(self, input: str, value: Buffer | _SupportsDLPack, /) -> None: ...

def from_dlpack(array: _SupportsDLPack, /) -> Tensor: ...
def instruction_set() -> Literal["portable", "avx2", "avx512", "neon"]: ...
