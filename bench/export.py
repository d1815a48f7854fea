"""Downloads or exports the benchmark's models into a cache folder, as NAME.onnx."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torchvision.models
from huggingface_hub import hf_hub_download

import models

DEFAULT_FOLDER = Path(os.environ.get("TENON_MODELS", Path(__file__).parents[1] / ".cache/models"))


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    """Calls `write` unless the file exists. An interrupted call leaves no partial file."""
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            write(draft)
            draft.replace(path)
    return path


def model_file(name: str, folder: Path = DEFAULT_FOLDER) -> Path:
    def write(path: Path) -> None:
        if name == "minilm":
            shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
        else:
            models.export(models.build(name, pretrained=True), path)

    return cached(folder / f"{name}.onnx", write)


def class_names_file(folder: Path = DEFAULT_FOLDER) -> Path:
    """The 1000 ImageNet classes, one a line, in the order of the classifiers' outputs."""
    names = torchvision.models.ResNet50_Weights.DEFAULT.meta["categories"]
    text = "".join(f"{name}\n" for name in names)
    return cached(folder / "imagenet_classes.txt", lambda path: path.write_text(text))


def add_folder_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=Path,
        default=DEFAULT_FOLDER,
        help="where the models are kept (default: $TENON_MODELS, or .cache/models)",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(models.MODELS))
    add_folder_argument(parser)
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(models.MODELS):
        parser.error(f"no model is named {name!r}; choose from {', '.join(models.MODELS)}")

    for name in arguments.names or models.MODELS:
        print(model_file(name, arguments.folder))
    print(class_names_file(arguments.folder))


if __name__ == "__main__":
    main()
