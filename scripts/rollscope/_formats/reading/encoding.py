"""Files of lines are read as UTF-8. Windows PowerShell writes UTF-16 when output is redirected."""

import codecs
import io
from contextlib import suppress

import pyarrow as pa

_BUFFER_BYTES = 2**18


def is_utf_16(path: str) -> bool:
    head = b""
    # The reading proper meets any fault, and lists it.
    with suppress(OSError), pa.input_stream(path) as stream:
        head = stream.read(1024)
    # Stray bytes may look like the mark, and ASCII has a zero in every second byte.
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and 8 * head.count(0) > len(head)


def open_as_utf_8(path: str) -> io.BufferedReader:
    """Unzipped, too. Only a plain UTF-8 file can seek."""
    stream = pa.input_stream(path)
    if is_utf_16(path):
        decoder = codecs.getincrementaldecoder("utf-16")("replace")
        stream = pa.TransformInputStream(stream, lambda data: decoder.decode(data.to_pybytes()).encode())
    return io.BufferedReader(stream, _BUFFER_BYTES)
