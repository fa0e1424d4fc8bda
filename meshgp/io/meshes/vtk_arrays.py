"""The arrays of VTK's XML files: text, base64 or raw bytes, inline or appended, compressed or not."""

import lzma
import re
import zlib
from binascii import a2b_base64
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from numpy.typing import NDArray

from meshgp.io.meshes.cursor import build_truncation_error, parse_numbers, to_native_order
from meshgp.io.meshes.raw import compute_offsets
from meshgp.support.errors import InputError

_DATA_START = re.compile(
    rb"""<AppendedData([^>]*)>\s*_|<DataArray\s[^<>]*format="binary"(?:[^<>"/]|"[^"<]*")*>\s*"""
)


class VtkDocument:
    """A file's XML tree. Binary data is kept out of it: raw bytes are not XML, and base64 parses slowly."""

    def __init__(self, data: bytes) -> None:
        self.inline_blocks: list[memoryview] = []
        self.appended_data = memoryview(b"")
        self.is_raw = False
        self.root = fromstring(b"".join(self._extract_markup(data)))

    def read_array(self, element: Element, row_count: int) -> NDArray[Any]:
        type_name = element.attrib["type"]
        width = int(element.get("NumberOfComponents") or 1)
        dtype = self._get_dtype("UInt8" if type_name in ("String", "Bit") else type_name)
        # Information keys are child elements, before or after the values.
        text = "".join([element.text or "", *(child.tail or "" for child in element)])
        if element.get("format", "ascii") == "ascii":
            values = parse_numbers(text, dtype)
        else:
            values = np.frombuffer(self._read_bytes(element, text), dtype)
            if type_name == "Bit":
                values = np.unpackbits(values)[: row_count * width]
        if type_name == "String":
            values = np.array(values.tobytes().decode(errors="replace").split("\0")[:-1], dtype=object)
        return to_native_order(values if width == 1 else values.reshape(-1, width))

    def _extract_markup(self, data: bytes) -> Iterator[bytes]:
        """Yield the XML without appended data, and with '@index' for each block of one-line base64."""
        position = 0
        while match := _DATA_START.search(data, position):
            if match[1] is not None:
                self.appended_data = memoryview(data)[match.end() :]
                self.is_raw = b"raw" in match[1]
                yield data[position : match.start()] + b"</VTKFile>"
                return
            yield data[position : match.end()]
            position = match.end()
            end = data.find(b"<", position)
            line_end = data.find(b"\n", position, end)
            if end > position and (line_end < 0 or data[line_end:end].isspace()):
                yield b"@%d" % len(self.inline_blocks)
                self.inline_blocks.append(memoryview(data)[position:end])
                position = end
        yield data[position:]

    def _get_dtype(self, type_name: str) -> np.dtype[Any]:
        if not re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)", type_name):
            raise InputError(f"an array has the unknown data type {type_name!r}")
        is_big_endian = self.root.get("byte_order") == "BigEndian"
        return np.dtype(type_name.lower()).newbyteorder(">" if is_big_endian else "<")

    def _read_bytes(self, element: Element, text: str) -> bytes | memoryview:
        """A block is a header of sizes and then the data, which compression splits into chunks."""
        is_appended = element.get("format") == "appended"
        text = "".join(text.split())
        if is_appended:
            block = self.appended_data[int(element.attrib["offset"]) :]
        else:
            block = self.inline_blocks[int(text[1:])] if text.startswith("@") else memoryview(text.encode())
        read_slice = _slice_raw if is_appended and self.is_raw else _slice_base64
        header_dtype = self._get_dtype(self.root.get("header_type", "UInt32"))
        count = np.frombuffer(read_slice(block, 0, header_dtype.itemsize), header_dtype).item()
        if not self.root.get("compressor"):
            return read_slice(block, header_dtype.itemsize, count)
        header_size = (3 + count) * header_dtype.itemsize
        header = np.frombuffer(read_slice(block, 0, header_size), header_dtype)
        _, chunk_size, last_size, *compressed_sizes = header.tolist()
        compressed = read_slice(block, header_size, sum(compressed_sizes))
        return b"".join(
            self._decompress_chunk(
                compressed[start:end], last_size if index == count and last_size else chunk_size
            )
            for index, (start, end) in enumerate(pairwise(compute_offsets(compressed_sizes)), 1)
        )

    def _decompress_chunk(self, chunk: memoryview, size: int) -> bytes:
        match self.root.get("compressor"):
            case "vtkLZ4DataCompressor":
                import pyarrow

                # LZ4 expands at most 256-fold, which bounds what a damaged header can allocate.
                data = pyarrow.decompress(chunk, min(size, 256 * len(chunk)), "lz4_raw", asbytes=True)
            case "vtkLZMADataCompressor":
                data = lzma.LZMADecompressor().decompress(chunk, size + 1)
            case _:
                data = zlib.decompressobj().decompress(chunk, size + 1)
        if len(data) != size:
            raise InputError("a compressed array does not have the size in its header; the file is damaged")
        return data


def _slice_raw(block: memoryview, header_size: int, size: int) -> memoryview:
    if len(block) < header_size + size:
        raise build_truncation_error("an array")
    return block[header_size : header_size + size]


def _slice_base64(block: memoryview, header_size: int, size: int) -> memoryview:
    """Writers encode the header together with the data, or separately with its own padding."""
    header_end = (header_size + 2) // 3 * 4
    if header_size and block[header_end - 1 : header_end] == b"=":
        return _slice_base64(block[header_end:], 0, size)
    end = (header_size + size + 2) // 3 * 4
    return _slice_raw(memoryview(a2b_base64(block[:end])), header_size, size)
