"""Sentence embeddings from all-MiniLM-L6-v2, through ONNX to keep the install small."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
COLUMNS = 384
BATCH_ROWS = 64


def tokenize(texts: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokenizer.padding = None
    compiled = tokenizer.compile()
    return [list(compiled.encode(text).ids) for text in texts]


def embed(texts: list[str]) -> NDArray[np.float32]:
    """Return the mean of each text's token vectors, scaled to length 1."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    tokens = tokenize(texts)
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), COLUMNS), np.float32)
    # A batch of one length spends no arithmetic on padding.
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for start in range(0, len(rows), BATCH_ROWS):
            batch = rows[start : start + BATCH_ROWS]
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors
