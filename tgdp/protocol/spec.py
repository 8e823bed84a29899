"""What a party derives for itself from a round's spec."""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tgdp.errors import InputError
from tgdp.limits import MAX_NAME_LENGTH, MAX_PARAMETERS
from tgdp.protocol.shell import QUICK_NUMBERS, Payload
from tgdp.queries import Query, Terms, derive_terms
from tgdp.wire import PROTOCOL_VERSION
from tgdp.wire.v1.round_pb2 import ArrayFormat, Spec

Words = NDArray[np.signedinteger[Any]]
Parameters = NDArray[Any]  # float32 or float64

_FLOATS: dict[str, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float64": np.dtype("<f8")}


@dataclass(frozen=True)
class Contract:
    """A round's terms as this party worked them out. Parties with equal digests agree on all."""

    round: str
    terms: Terms
    digest: bytes

    @property
    def word(self) -> np.dtype[np.signedinteger[Any]]:
        """Sums wrap around in this type, which is arithmetic modulo 2^w."""
        return np.dtype(f"<i{self.terms.word_bits // 8}")

    @property
    def value_word(self) -> np.dtype[np.signedinteger[Any]]:
        """For a value that goes whole to one receiver. Its width follows from the query alone."""
        return np.dtype(f"<i{self.terms.value_bits // 8}")

    @property
    def vector_bytes(self) -> int:
        return self.terms.dimension * self.terms.word_bits // 8

    @property
    def value_bytes(self) -> int:
        return self.terms.dimension * self.terms.value_bits // 8

    @property
    def is_short(self) -> bool:
        return self.terms.dimension <= QUICK_NUMBERS

    def to_words(self, payload: Payload) -> Words:
        whole = len(payload) == self.value_bytes
        return np.frombuffer(payload, self.value_word if whole else self.word)


def derive_contract(spec: Spec) -> Contract:
    check_round_id(spec.round)
    if len(spec.analyst) > MAX_NAME_LENGTH:
        raise InputError("the analyst's name is too long")
    terms = _terms(spec.query_json, spec.nodes, spec.rows)
    agreed = f"tgdp round\0{PROTOCOL_VERSION}\0{spec.round}\0{terms.fingerprint}"
    return Contract(spec.round, terms, hashlib.sha256(agreed.encode()).digest())


def check_round_id(round_id: str) -> None:
    if not re.fullmatch("[0-9a-f]{32}", round_id):
        raise InputError("a round's id is 32 hexadecimal digits: `tgdp history` lists them")


@lru_cache(maxsize=32)
def _terms(query_json: str, nodes: int, rows: int) -> Terms:
    return derive_terms(Query.from_json(query_json), nodes, rows)


def as_payload(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def pack_parameters(parameters: ArrayLike) -> tuple[ArrayFormat, Payload]:
    try:
        array = np.asarray(parameters)
        name = "float32" if array.dtype == np.float32 else "float64"
        array = array.astype(_FLOATS[name], casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError("parameters must be one array of numbers") from None
    form = ArrayFormat(type=name, shape=array.shape)
    parameter_bytes(form)
    return form, as_payload(array)


def parameter_bytes(form: ArrayFormat) -> int:
    """The size of the payload that `form` describes; 0 if the round has no parameters."""
    if not form.type:
        return 0
    if form.type not in _FLOATS or len(form.shape) > 16:
        raise InputError("parameters must be float32 or float64, with at most 16 axes")
    if not 0 < math.prod(form.shape) <= MAX_PARAMETERS:
        raise InputError(f"parameters must be 1 to {MAX_PARAMETERS:,} numbers")
    return math.prod(form.shape) * _FLOATS[form.type].itemsize


def unpack_parameters(form: ArrayFormat, payload: Payload) -> Parameters | None:
    if len(payload) != parameter_bytes(form):
        raise InputError("the parameters do not have the size that the spec states")
    if not payload:
        return None
    parameters: Parameters = np.frombuffer(payload, _FLOATS[form.type])
    return parameters.reshape(form.shape)
