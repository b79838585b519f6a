"""A server's answer as the struct that it was made from."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ...events.errors import BadInput

T = TypeVar("T")


def decode_answer(body: bytes, kind: type[T]) -> T:
    try:
        answer = msgspec.json.decode(body, type=kind)
    except ValueError as error:
        raise BadInput(f"the server's answer is not as this version of schedlog expects: {error}") from None
    if not body.startswith(msgspec.json.encode(answer)[:-1]):
        _keep_whole_numbers(answer, msgspec.json.decode(body))
    return answer


def _keep_whole_numbers(value: Any, written: Any) -> Any:
    """A field of floats may hold the integer 0, which must not be printed as 0.0 after its journey."""
    if isinstance(value, Struct) and isinstance(written, dict):
        for name, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
            if key in written:
                msgspec.structs.force_setattr(
                    value, name, _keep_whole_numbers(getattr(value, name), written[key])
                )
    elif isinstance(value, list):
        value[:] = map(_keep_whole_numbers, value, written)
    elif isinstance(value, dict):
        value.update(
            zip(list(value), map(_keep_whole_numbers, list(value.values()), written.values()), strict=True)
        )
    return written if isinstance(value, float) else value
