"""A language model with its key-value cache, under Tenon and under ONNX Runtime."""

import json
from pathlib import Path
from typing import Protocol

import numpy as np
import numpy.typing as npt
import onnxruntime

import tenon
from measure import peer_session

Tokens = npt.NDArray[np.int64]
Logits = npt.NDArray[np.float32]


class Decoder(Protocol):
    def step(self, tokens: Tokens) -> Logits:
        """Appends tokens, and gives the logits that follow each."""

    def truncate(self, length: int) -> None: ...


def cache_shape(path: Path, length: int) -> tuple[int, ...]:
    """That of all keys and values together."""
    config = json.loads(path.with_name("genai_config.json").read_text())["model"]["decoder"]
    heads, size = config["num_key_value_heads"], config["head_size"]
    return (2 * config["num_hidden_layers"], 1, heads, length, size)


class TenonDecoder:
    def __init__(self, path: Path, threads: int, limit: int) -> None:
        self.runner = tenon.Model(path, threads=threads).runner()
        self.runner.carry_key_values(limit)
        self.mask = np.ones((1, limit), np.int64)

    def step(self, tokens: Tokens) -> Logits:
        mask = self.mask[:, : self.runner.length + len(tokens)]
        outputs = self.runner.run({"input_ids": tokens[None], "attention_mask": mask})
        logits: Logits = np.asarray(outputs["logits"])[0]
        return logits

    def truncate(self, length: int) -> None:
        self.runner.truncate(length)


class PeerDecoder:
    """ONNX Runtime at its best: each past and its present are bound to one buffer, once."""

    def __init__(self, path: Path, threads: int, limit: int) -> None:
        self.session = peer_session(path, threads)
        self.binding = self.session.io_binding()
        self.mask = np.ones((1, limit), np.int64)
        self.length = 0
        self.cache = np.zeros(cache_shape(path, limit), np.float32)
        pasts = [x.name for x in self.session.get_inputs() if x.name.startswith("past")]
        for name, buffer in zip(pasts, self.cache, strict=True):
            value = onnxruntime.OrtValue.ortvalue_from_numpy(buffer)
            self.binding.bind_ortvalue_input(name, value)
            self.binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
        self.logits = np.empty((1, limit, self.session.get_outputs()[0].shape[-1]), np.float32)

    def step(self, tokens: Tokens) -> Logits:
        self.length += len(tokens)
        logits = self.logits[:, : len(tokens)]
        self.binding.bind_cpu_input("input_ids", tokens[None])
        self.binding.bind_cpu_input("attention_mask", self.mask[:, : self.length])
        self.binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        result: Logits = logits[0]
        return result

    def truncate(self, length: int) -> None:
        self.length = length


DECODERS: dict[str, type[TenonDecoder | PeerDecoder]] = {"Tenon": TenonDecoder, "ORT": PeerDecoder}


def greedy(decoder: Decoder, prompt: Tokens, count: int) -> list[int]:
    """The `count` tokens that follow a prompt, which is appended first."""
    tokens = [int(decoder.step(prompt)[-1].argmax())]
    while len(tokens) < count:
        tokens.append(int(decoder.step(np.array(tokens[-1:]))[-1].argmax()))
    return tokens
