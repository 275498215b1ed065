"""What a GGUF file tells without being loaded."""

import re
from hashlib import sha256
from pathlib import Path

BLOCKS, BLOCK = 64, 2**16
HEADER = 2**24  # the metadata, a vocabulary included, ends within this
FILE_TYPE = re.compile(rb"general\.file_type\x04\0\0\0(.)\0\0\0", re.DOTALL)
FILE_TYPES = """
F32 F16 Q4_0 Q4_1 - - - Q8_0 Q5_0 Q5_1 Q2_K Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S Q5_K_M Q6_K
IQ2_XXS IQ2_XS Q2_K_S IQ3_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ3_M IQ2_S IQ2_M IQ4_XS IQ1_M BF16 - - -
TQ1_0 TQ2_0 MXFP4_MOE NVFP4 Q1_0
"""
NAMED = re.compile(
    r"(?<![a-z0-9])([it]?q\d(_[a-z0-9]{1,3})+|b?f16|f32|[mn][xv]fp4)\b", re.IGNORECASE
)


def digest(file: Path) -> str:
    """A hash of the header and of blocks all through the weights: all would take a minute."""
    size = file.stat().st_size
    found = sha256(str(size).encode())
    with file.open("rb") as stream:
        found.update(stream.read(HEADER))
        for n in range(1, BLOCKS + 1):
            stream.seek(max(0, size * n // BLOCKS - BLOCK))
            found.update(stream.read(BLOCK))
    return found.hexdigest()


def quantisation(name: str, file: Path | None) -> str | None:
    """The name comes first, since mixtures such as Q4_K_XL have no file type of their own."""
    if named := NAMED.search(Path(name).name):
        return named[1].upper()
    if file is None:
        return None
    with file.open("rb") as stream:
        found = FILE_TYPE.search(stream.read(HEADER))
    return dict(enumerate(FILE_TYPES.split())).get(found[1][0]) if found else None
