"""Fetches the embedded model's published weights, and converts them once to a 4-bit GGUF file."""

import os
import sys
from pathlib import Path

from ..errors import SetupError

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
REVISION = "31b70e2e869a7173562077fd711b654946d38674"


def default_model_path() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "agent-runtime" / "SmolLM2-1.7B-Instruct-Q4_0.gguf"


def fetch_default_model() -> Path:
    target = default_model_path()
    if target.exists():
        return target

    from filelock import FileLock
    from huggingface_hub import hf_hub_download

    from .local_conversion import convert

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            sys.stderr.write(f"Fetching the embedded model, {REPOSITORY} (3.4 GB). This happens once.\n")
            names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
            try:
                paths = [Path(hf_hub_download(REPOSITORY, name, revision=REVISION)) for name in names]
            except Exception as error:
                raise SetupError(
                    f"{REPOSITORY} could not be fetched: {error} Try again, or set AGENT_MODEL."
                ) from error
            partial = target.with_suffix(".partial")
            convert(paths[0].parent, partial)
            partial.replace(target)
    return target
