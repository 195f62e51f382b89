"""Reads and writes a model, as docs/model-file.md describes it."""

import json
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Tensor:
    dtype: str
    shape: list[int]
    data: bytes

    def rows(self) -> list[bytes]:
        size = len(self.data) // self.shape[0]
        return [self.data[row * size : (row + 1) * size] for row in range(self.shape[0])]

    def set_rows(self, rows: list[bytes]) -> None:
        self.shape[0] = len(rows)
        self.data = b"".join(rows)


@dataclass
class ModelFile:
    metadata: dict[str, str]
    tensors: dict[str, Tensor]

    @staticmethod
    def read(path: Path) -> "ModelFile":
        content = path.read_bytes()
        start = 8 + struct.unpack("<Q", content[:8])[0]
        header = json.loads(content[8:start])
        model = ModelFile(header.pop("__metadata__"), {})
        for name, entry in header.items():
            first, last = entry["data_offsets"]
            data = content[start + first : start + last]
            model.tensors[name] = Tensor(entry["dtype"], entry["shape"], data)
        return model

    def write(self, path: Path) -> None:
        header: dict[str, object] = {"__metadata__": self.metadata | {"crc32": self.checksum()}}
        body = b""
        # F32 sorts before U8, which keeps the floats aligned.
        for name, tensor in sorted(self.tensors.items(), key=lambda item: item[1].dtype):
            offsets = [len(body), len(body) + len(tensor.data)]
            header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
            body += tensor.data
        encoded = json.dumps(header, sort_keys=True).encode()
        encoded += b" " * (-len(encoded) % 8)
        path.write_bytes(struct.pack("<Q", len(encoded)) + encoded + body)

    def checksum(self) -> str:
        crc = 0
        for key, value in sorted(self.metadata.items()):
            if key != "crc32":
                crc = zlib.crc32(f"{key}={value}\n".encode(), crc)
        for name, tensor in sorted(self.tensors.items()):
            shape = ",".join(map(str, tensor.shape))
            crc = zlib.crc32(f"{name}={shape}\n".encode() + tensor.data, crc)
        return f"{crc:08x}"
