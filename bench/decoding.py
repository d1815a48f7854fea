"""SmolLM2-135M with 4-bit weights beside ONNX Runtime: agreement, speed and memory."""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import programs
from decoders import DECODERS, Decoder, Tokens, cache_shape, greedy
from downloads import add_folder_argument
from language_models import gguf_file, onnx_file
from measure import interleaved, print_cells, print_header, relative_error
from startup import resident_bytes

TOKENS = 32  # that are decoded in a turn
LONG_PROMPT = 512
TEXT = (
    "<|im_start|>user\nExplain how a mortise and tenon joint holds two pieces of wood together, "
    "and why carpenters still cut it by hand.<|im_end|>\n<|im_start|>assistant\n"
)


def prompt_of(length: int) -> Tokens:
    return np.random.default_rng(length).integers(1000, 40000, length)


def process(decoder: Decoder, prompt: Tokens) -> None:
    decoder.truncate(0)
    decoder.step(prompt)


def decode(decoder: Decoder, context: int) -> None:
    decoder.truncate(context)
    greedy(decoder, prompt_of(1), TOKENS)


def needed_bytes(path: Path, length: int) -> int:
    """The file's weights and a cache of that length, which is also what one token reads."""
    cache = 4 * int(np.prod(cache_shape(path, length)))
    return path.with_suffix(".onnx.data").stat().st_size + cache


def check_agreement(folder: Path) -> bool:
    path = onnx_file("fp32", folder)
    prompt = np.array(Tokenizer.from_file(str(path.with_name("tokenizer.json"))).encode(TEXT).ids)
    ours, peer = (make(path, 1, 256) for make in DECODERS.values())
    tokens = greedy(peer, prompt, 96)
    same = greedy(ours, prompt, 96) == tokens
    print(f"Greedy float32 decoding of 96 tokens: {'the same' if same else 'DIFFERENT'}\n")

    text = np.concatenate([prompt, tokens])
    peer.truncate(0)
    expected = peer.step(text)
    print_header("4-bit logits beside float32", "relative error", "same best token")
    errors = []
    for name, make in DECODERS.items():
        logits = make(onnx_file("int4", folder), 1, 256).step(text)
        errors.append(relative_error(logits, expected))
        agreeing = np.mean(logits.argmax(-1) == expected.argmax(-1))
        print_cells(name, f"{errors[-1]:.4f}", f"{agreeing:.0%}")
    return same and errors[0] <= 1.05 * errors[1]


def llama_speeds(folder: Path, threads: int, context: int) -> list[str]:
    """Tokens per second, of a prompt and of decoding after it."""
    if not shutil.which("llama-bench"):
        return ["-", "-"]
    command = ["llama-bench", "-m", str(gguf_file(folder)), "-t", str(threads), "-o", "json"]
    command += ["-r", "1", "--no-warmup"] if context > LONG_PROMPT else ["-r", "3"]
    tests = [f"-p {context} -n 0".split(), f"-p 0 -n {TOKENS} -d {context}".split()]
    runs = (subprocess.check_output(command + test, stderr=subprocess.DEVNULL) for test in tests)
    return [f"{json.loads(run)[0]['avg_ts']:.0f}" for run in runs]


def compare_speed(folder: Path, threads: int, context: int, bandwidth: float) -> None:
    path = onnx_file("int4", folder)
    decoders = [make(path, threads, context + TOKENS) for make in DECODERS.values()]
    calls = [partial(process, decoder, prompt_of(context)) for decoder in decoders]
    prompts = interleaved(calls, 1 if context > LONG_PROMPT else 5, 0.2)
    calls = [partial(decode, decoder, context) for decoder in decoders]
    turns = interleaved(calls, 3 if context > LONG_PROMPT else 20, 0.2)
    share = needed_bytes(path, context + TOKENS // 2) * TOKENS / turns[0] / bandwidth
    phases = [("prompt", context, prompts, ""), ("decoding", TOKENS, turns, f"{share:.0%}")]
    for phase, llama in zip(phases, llama_speeds(folder, threads, context), strict=True):
        name, tokens, (ours, peer), used = phase
        speeds = (f"{tokens / seconds:.0f}" for seconds in (ours, peer))
        print_cells(name, context, threads, *speeds, f"{peer / ours:.2f}x", llama, used)


def measure_memory(runtime: str, path: Path, context: int) -> int:
    """What a fresh process holds while it decodes, beyond what it held before loading."""
    before = resident_bytes("VmRSS")
    decoder = DECODERS[runtime](path, 2, context + TOKENS)
    for piece in np.array_split(prompt_of(context), -(-context // 64)):
        decoder.step(piece)
    decode(decoder, context)
    return resident_bytes("VmRSS") - before


def compare_memory(path: Path, context: int) -> None:
    needed = needed_bytes(path, context + TOKENS)
    cells = []
    for runtime in DECODERS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            held = fresh.submit(measure_memory, runtime, path, context).result()
        cells.append(f"{held / 1e6:.0f} ({held / needed:.2f}x)")
    print_cells(context, f"{needed / 1e6:.0f}", *cells)


def main() -> int:
    parts = ["agreement", "speed", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--contexts", nargs="+", type=int, default=[64, 2048])
    add_folder_argument(parser)
    arguments = parser.parse_args()
    agrees = "agreement" not in arguments.parts or check_agreement(arguments.folder)
    if "speed" in arguments.parts:
        program = programs.build("bandwidth")
        rates = {n: float(subprocess.check_output([program, str(n)])) for n in arguments.threads}
        listed = ", ".join(f"{rate / 1e9:.1f} GB/s with {n}" for n, rate in rates.items())
        print(f"\nMemory bandwidth by threads: {listed}\n")
        titles = [*DECODERS, "speed-up", "llama.cpp", "of bandwidth"]
        print_header("tokens per second", "context", "threads", *titles)
        for threads, rate in rates.items():
            for context in arguments.contexts:
                compare_speed(arguments.folder, threads, context, rate)
    if "memory" in arguments.parts:
        print()
        print_header("context", "weights and cache, MB", *(f"{name}, MB" for name in DECODERS))
        for context in arguments.contexts:
            compare_memory(onnx_file("int4", arguments.folder), context)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
