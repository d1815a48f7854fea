"""Downloads or exports the benchmark's models into a cache folder, as NAME.onnx."""

import argparse
from pathlib import Path

import torchvision.models

import models
from downloads import DEFAULT_FOLDER, add_folder_argument, cached, hub_file


def model_file(name: str, folder: Path = DEFAULT_FOLDER) -> Path:
    path = folder / f"{name}.onnx"
    if name == "minilm":
        return hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)
    return cached(path, lambda draft: models.export(models.build(name, pretrained=True), draft))


def class_names_file(folder: Path = DEFAULT_FOLDER) -> Path:
    """The 1000 ImageNet classes, one a line, in the order of the classifiers' outputs."""
    names = torchvision.models.ResNet50_Weights.DEFAULT.meta["categories"]
    text = "".join(f"{name}\n" for name in names)
    return cached(folder / "imagenet_classes.txt", lambda path: path.write_text(text))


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
