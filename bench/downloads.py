"""The folder in which models and sample inputs are kept, and fetching files into it."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download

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


def hub_file(repository: str, name: str, path: Path) -> Path:
    return cached(path, lambda draft: shutil.copyfile(hf_hub_download(repository, name), draft))


def wheel_file(requirement: str, name: str, path: Path) -> Path:
    """A file from a package on PyPI, which is not installed."""

    def write(draft: Path) -> None:
        download = ["pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", requirement]
        subprocess.run([sys.executable, "-m", *download, "-d", draft.parent], check=True)
        with zipfile.ZipFile(next(draft.parent.glob("*.whl"))) as wheel:
            draft.write_bytes(wheel.read(name))

    return cached(path, write)


def add_folder_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=Path,
        default=DEFAULT_FOLDER,
        help="where the models are kept (default: $TENON_MODELS, or .cache/models)",
    )
