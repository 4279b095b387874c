"""Read a corpus as a Python user would."""

import json
from pathlib import Path


def read_texts(path: Path) -> list[str]:
    """Return the lines of a text file, or the `text` fields of a JSON Lines file."""
    with path.open(encoding="utf-8", newline="\n") as lines:
        if path.suffix == ".jsonl":
            return [json.loads(line)["text"] for line in lines]
        return [line.rstrip("\n") for line in lines]
