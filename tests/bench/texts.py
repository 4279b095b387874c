"""Read a corpus as a Python user would."""

import json
from pathlib import Path


def read_texts(path: Path) -> list[str]:
    """Return a folder's files, a text file's lines, or the `text` fields of JSON Lines."""
    if path.is_dir():
        return [member.read_text(encoding="utf-8") for member in sorted(path.iterdir())]
    with path.open(encoding="utf-8", newline="\n") as lines:
        if path.suffix == ".jsonl":
            return [json.loads(line)["text"] for line in lines]
        return [line.rstrip("\n") for line in lines]
