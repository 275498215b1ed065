"""The unit of storage, and its encoding in logs and segments."""

import struct
import zlib
from dataclasses import dataclass

from .errors import Corrupt

CHECKSUM = struct.Struct(">I")
HEADER = struct.Struct(">BQdHI")  # flags, sequence number, expiry, key size, value size

DELETED = 1
EXPIRES = 2
MORE = 4  # the next record belongs to the same batch


@dataclass(frozen=True)
class Entry:
    key: str
    value: str | None  # None marks a deletion
    seq: int
    expires: float | None = None

    def live(self, now):
        if self.value is None:
            return False
        return self.expires is None or now < self.expires


def encode(entry, more=False):
    flags = MORE if more else 0
    if entry.value is None:
        flags |= DELETED
    if entry.expires is not None:
        flags |= EXPIRES
    key = entry.key.encode()
    value = (entry.value or "").encode()
    body = HEADER.pack(flags, entry.seq, entry.expires or 0, len(key), len(value)) + key + value
    return CHECKSUM.pack(zlib.crc32(body)) + body


def decode(data, offset):
    """Return the entry at offset, its MORE flag, and the offset after it."""
    body = offset + CHECKSUM.size
    key_at = body + HEADER.size
    if key_at > len(data):
        raise Corrupt(f"short header at byte {offset}")
    flags, seq, expires, key_size, value_size = HEADER.unpack_from(data, body)
    value_at = key_at + key_size
    end = value_at + value_size
    if end > len(data):
        raise Corrupt(f"short record at byte {offset}")
    if CHECKSUM.unpack_from(data, offset)[0] != zlib.crc32(data[body:end]):
        raise Corrupt(f"bad checksum at byte {offset}")
    entry = Entry(
        key=data[key_at:value_at].decode(),
        value=None if flags & DELETED else data[value_at:end].decode(),
        seq=seq,
        expires=expires if flags & EXPIRES else None,
    )
    return entry, bool(flags & MORE), end


def decode_all(data):
    offset = 0
    while offset < len(data):
        entry, _, offset = decode(data, offset)
        yield entry
