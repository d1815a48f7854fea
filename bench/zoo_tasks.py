"""What each model of the zoo is asked to do, and the answer that it should give."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

import zoo_files as files
import zoo_samples as samples
from downloads import wheel_file
from measure import EXACT_TOLERANCE
from runtimes import Feed

# Runs a model, and gives the outputs that are named.
Session = Callable[[Feed, Sequence[str]], list[npt.NDArray[Any]]]

# The runtimes round to 16 bits at different places, and each rounding is up to 5e-4.
HALF_TOLERANCE = 3e-3
MOST_TOKENS = 64

QUESTION = "How do I keep bread from going stale?"
PASSAGES = [
    "The night train to the coast leaves at ten, and arrives before the bakeries open.",
    "Wrap the loaf in a cloth, and freeze the bread that you will not eat in two days.",
    "Tomatoes need six hours of sun.",
]
# "The birch canoe slid on the smooth planks."
PHONEMES = "ðə bˈɜːtʃ kənˈuː slˈɪd ɑːnðə smˈuːð plˈæŋks."  # noqa: RUF001


@dataclass(frozen=True)
class Task:
    models: list[str]
    perform: Callable[..., str]  # takes a Session for each model
    answer: str  # or a part of it
    tolerance: float = EXACT_TOLERANCE


def encode(repository: str, texts: Sequence[str | tuple[str, str]]) -> Feed:
    rows = samples.tokenizer(repository).encode_batch(list(texts))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(row, key) for row in rows]) for name, key in fields.items()}


def nearest_to_first(vectors: npt.NDArray[Any]) -> int:
    """The index among the others, by the cosine."""
    return int(np.argmax(vectors[1:] @ vectors[0] / np.linalg.norm(vectors[1:], axis=1)))


def collapse(scores: npt.NDArray[Any], symbols: Sequence[str]) -> str:
    """Greedy CTC decoding, where symbol 0 is the blank."""
    return "".join(symbols[best] for best, _ in itertools.groupby(scores.argmax(-1)) if best)


def cache_names(prefix: str, layers: int, middle: str = "") -> list[str]:
    parts = itertools.product(range(layers), ["key", "value"])
    return [f"{prefix}.{layer}.{middle}{part}" for layer, part in parts]


def named(names: Iterable[str], arrays: Iterable[npt.NDArray[Any]]) -> Feed:
    return dict(zip(names, arrays, strict=True))


def embed(model: Session) -> str:
    feed = encode(files.MINILM, [QUESTION, *PASSAGES])
    (hidden,) = model(feed, ["last_hidden_state"])
    return PASSAGES[nearest_to_first((hidden * feed["attention_mask"][..., None]).sum(1))]


def rerank(model: Session) -> str:
    (scores,) = model(encode(files.RERANKER, [(QUESTION, text) for text in PASSAGES]), ["logits"])
    return PASSAGES[scores.argmax()]


def match_pictures(model: Session) -> str:
    sizes = {"motorcycle_left": (224, 224), "coffee": (224, 154), "motorcycle_right": (224, 224)}
    feeds = [
        {"pixel_values": samples.pixels(samples.picture(x), size)} for x, size in sizes.items()
    ]
    vectors = np.array([model(feed, ["last_hidden_state"])[0][0, 0] for feed in feeds])
    return list(sizes)[1 + nearest_to_first(vectors)]


def detect(model: Session) -> str:
    image = samples.picture("coffee")
    feed: Feed = {
        "pixel_values": samples.pixels(image, image.size),
        "pixel_mask": np.ones((1, image.height, image.width), np.int64),
    }
    logits, _ = model(feed, ["logits", "pred_boxes"])
    labels = samples.read_json(samples.companion(files.DETR, "config.json"))["id2label"]
    odds = np.exp(logits[0])
    _, classes = np.nonzero(odds[:, :-1] > 0.9 * odds.sum(1, keepdims=True))
    return ", ".join(sorted({labels[str(index)] for index in classes}))


def spell_speech(model: Session) -> str:
    sound = samples.speech(14.3, 17.8)
    (logits,) = model({"input_values": ((sound - sound.mean()) / sound.std())[None]}, ["logits"])
    numbers = samples.read_json(samples.companion(files.WAV2VEC2, "vocab.json"))
    return collapse(logits[0], sorted(numbers, key=numbers.get)).replace("|", " ").strip()


def transcribe(encoder: Session, decoder: Session) -> str:
    features = samples.whisper_features(12.5, 24.0)
    (hidden,) = encoder({"input_features": features}, ["last_hidden_state"])
    tokenizer = samples.tokenizer(files.WHISPER)
    special = ["startoftranscript", "en", "transcribe", "notimestamps", "endoftext"]
    vocabulary = tokenizer.get_vocab()
    *new, end = (vocabulary[f"<|{name}|>"] for name in special)
    own, cross = (cache_names("present", 4, part) for part in ("decoder.", "encoder."))
    cache: Feed = dict.fromkeys(own + cross, np.zeros((1, 6, 0, 64), np.float32))
    tokens: list[int] = []
    while new != [end] and len(tokens) < MOST_TOKENS:
        feed = {name.replace("present", "past_key_values"): x for name, x in cache.items()}
        feed["input_ids"], feed["use_cache_branch"] = np.array([new]), np.array([bool(tokens)])
        kept = own if tokens else own + cross
        logits, *states = decoder(feed | {"encoder_hidden_states": hidden}, ["logits", *kept])
        cache |= named(kept, states)
        new = [int(logits[0, -1].argmax())]
        tokens += new
    return str(tokenizer.decode(tokens)).strip()


def translate(encoder: Session, decoder: Session) -> str:
    feed = encode(files.T5, [f"translate English to German: {PASSAGES[0]}"])
    del feed["token_type_ids"]
    encoded = ["hidden_state", *cache_names("cross", 6)]
    feed = feed | named(encoded, encoder(feed, encoded))
    states = [np.zeros((1, 8, 0, 64), np.float32)] * 12
    tokens, end = [0], 1
    while tokens[-1] != end and len(tokens) < MOST_TOKENS:
        feed = feed | named(cache_names("past", 6), states) | {"input_ids": np.array([tokens[-1:]])}
        logits, *states = decoder(feed, ["logits", *cache_names("present", 6)])
        tokens.append(int(logits[0, -1].argmax()))
    return str(samples.tokenizer(files.T5).decode(tokens))


def speak_with_piper(model: Session) -> str:
    voice = samples.read_json(samples.companion(files.PIPER, f"{files.PIPER_VOICE}.json"))
    ids = [voice["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    feed: Feed = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),  # no noise, and the usual pace
    }
    return f"{model(feed, ['output'])[0].size / voice['audio']['sample_rate']:.2f} s of audio"


def speak_with_kokoro(model: Session) -> str:
    numbers = samples.read_json(samples.companion(files.KOKORO, "tokenizer.json"))["model"]["vocab"]
    feed: Feed = {
        "input_ids": np.array([[numbers[symbol] for symbol in f"${PHONEMES[:18]}$"]]),
        "style": np.zeros((1, 256), np.float32),  # a voice is one such vector
        "speed": np.ones(1, np.float32),
    }
    return f"{model(feed, ['waveform'])[0].size / 24000:.2f} s of audio"


def read_first_line(detector: Session, recognizer: Session) -> str:
    page = samples.picture("page").resize((768, 384))
    (text_map,) = detector({"x": samples.pixels(page, page.size, 0.5, 0.5)}, ["fetch_name_0"])
    is_text = text_map[0, 0] > 0.3
    top = int(is_text.any(1).argmax())
    bottom = top + int(is_text[top:].any(1).argmin())
    margin = (bottom - top) // 2
    line = page.crop((0, top - margin, page.width, bottom + margin))
    size = (48 * line.width // line.height, 48)
    (scores,) = recognizer({"x": samples.pixels(line, size, 0.5, 0.5)}, ["fetch_name_0"])
    (characters,) = onnx.load(files.model_file("ocr-recognizer")).metadata_props
    return collapse(scores[0], ["", *characters.value.splitlines(), " "]).strip()


def identify_file(model: Session) -> str:
    name = f"{files.MAGIKA_FOLDER}/config.min.json"
    config = samples.read_json(wheel_file(files.MAGIKA, name, samples.FOLDER / "magika.json"))
    content = Path(__file__).read_bytes().strip()
    ends = content[: config["beg_size"]] + content[-config["end_size"] :]
    (scores,) = model({"bytes": np.array([list(ends)], np.int32)}, ["target_label"])
    return str(config["target_labels_space"][scores.argmax()])


def exported(
    name: str, parts: list[str], perform: Callable[..., str], answer: str
) -> dict[str, Task]:
    return {
        f"{name}-{exporter}": Task([f"{name}{part}-{exporter}" for part in parts], perform, answer)
        for exporter in files.EXPORTERS
    }


TASKS = {
    "minilm": Task(["minilm"], embed, PASSAGES[1]),
    "minilm-optimized": Task(["minilm-optimized"], embed, PASSAGES[1]),
    "minilm-f16": Task(["minilm-f16"], embed, PASSAGES[1], HALF_TOLERANCE),
    **exported("reranker", [""], rerank, PASSAGES[1]),
    **exported("dinov2", [""], match_pictures, "motorcycle_right"),
    **exported("detr", [""], detect, "cup, dining table, spoon"),
    "whisper": Task(
        ["whisper-encoder", "whisper-decoder"], transcribe, "Oh, I'm originally from Chicago also."
    ),
    **exported("wav2vec2", [""], spell_speech, "ORIGINALLY FROM CHICAGO"),
    **exported(
        "t5", ["-encoder", "-decoder"], translate, "Der Nachtzug zur Küste fährt um zehn Uhr ab"
    ),
    "piper": Task(["piper"], speak_with_piper, "2.57 s of audio"),
    # It takes the phases of a spectrum, and rounding decides those of the silent bands.
    "kokoro": Task(["kokoro"], speak_with_kokoro, "1.62 s of audio", math.inf),
    "ocr": Task(["ocr-detector", "ocr-recognizer"], read_first_line, "Region-based segmentation"),
    "magika": Task(["magika"], identify_file, "python"),
}
