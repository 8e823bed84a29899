"""Cryptographic random bits in bulk."""

import builtins
import hashlib
import os
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import DTypeLike, NDArray

_ZEROS = memoryview(bytes(1 << 16))  # small enough to stay in the processor's cache


class Randomness:
    """The AES-256-CTR keystream under the SHA-256 of `seed`, or under a key from the system.

    Successive calls continue one stream, however they are cut. One thread uses it at a time.
    """

    def __init__(self, seed: bytes | None = None) -> None:
        key = os.urandom(32) if seed is None else hashlib.sha256(seed).digest()
        self._stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    def words(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """`count` uniform integers of that type, read little-endian, in a writable array."""
        words = np.empty(count, np.dtype(dtype).newbyteorder("<"))
        target = words.view(np.uint8).data
        for start in range(0, len(target), len(_ZEROS)):
            piece = target[start : start + len(_ZEROS)]
            self._stream.update_into(_ZEROS[: len(piece)], piece)
        return words

    def bytes(self, count: int) -> builtins.bytes:
        return self._stream.update(bytes(count))

    def below(self, bound: int) -> int:
        """An exactly uniform integer from 0 to `bound` - 1."""
        if bound < 1:
            raise ValueError("the bound must be positive")
        bits = (bound - 1).bit_length()
        while True:
            value = int.from_bytes(self.bytes((bits + 7) // 8), "little") % (1 << bits)
            if value < bound:
                return value
