"""The types of the extension module that python/call.c defines."""

from collections.abc import Callable
from typing import Any

def bind(
    program_address: int,
    state_address: int | None,
    owner: object,
    exchange_table: object,
    tensor_type: type,
    error_types: tuple[type[Exception], type[Exception]],
    count_threads: Callable[[], int] | None,
    draw_seed: Callable[[], int] | None,
    is_deterministic: Callable[[], bool] | None,
    allocate_bytes: Callable[[int], Any] | None,
    results: tuple[tuple[Callable[..., Any], tuple[int, ...] | None], ...],
    takes_list: bool,
    /,
) -> Callable[..., tuple[Any, ...]]: ...
