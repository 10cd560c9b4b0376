"""Everything but the text that a tensor depends on, found without loading any weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._prompts.embed import extra
from rollscope._workflow.digests import digest

ENCODER_CLASSES = {"t5": "T5EncoderModel", "mt5": "MT5EncoderModel", "umt5": "UMT5EncoderModel"}

_BFLOAT16_BYTES = 2
_RECIPE_FILE = "recipe.json"
_MODEL_FILES = (".bin", ".json", ".model", ".safetensors")


@dataclass(frozen=True)
class Recipe:
    folder: str  # where the tensors go, within the text table
    encoder: str  # an absolute path, or a Hugging Face id
    revision: str | None  # of an id
    tokenizer: str
    model_type: str
    dtype: str  # of the computation
    length: int
    hidden_size: int

    def size_of(self, text_count: int) -> int:
        return text_count * self.length * self.hidden_size * _BFLOAT16_BYTES

    def save(self) -> None:
        atomic.write_json(Path(layout.TEXT_TABLE, self.folder, _RECIPE_FILE), asdict(self), indent=1)


class _Config(msgspec.Struct):
    model_type: str | None = None
    d_model: int | None = None


def from_settings(settings: Mapping[str, Any]) -> Recipe:
    encoder = _located("text_encoder", settings)
    tokenizer = _located("text_tokenizer", settings) if settings["text_tokenizer"] else encoder
    dtype, length = settings["text_encoder_dtype"], int(settings["text_length"])
    folder = digest(_version(encoder), _version(tokenizer), dtype, length)

    saved = Path(layout.TEXT_TABLE, folder, _RECIPE_FILE)
    if saved.exists():
        # An id keeps its first revision, or a later one's tensors would be mixed in.
        return Recipe(**atomic.read_json(saved) | {"encoder": encoder, "tokenizer": tokenizer})
    config_path, revision = _config_file(encoder, settings["run_dir"])
    try:
        config = msgspec.json.decode(config_path.read_bytes(), type=_Config)
    except (OSError, msgspec.DecodeError) as error:
        raise RollscopeError(f"text_encoder: {encoder} has no usable config.json: {error}") from error
    if config.model_type not in ENCODER_CLASSES or not config.d_model:
        raise RollscopeError(
            f"text_encoder: the config.json of {encoder} must have a d_model, and one of "
            f"{', '.join(ENCODER_CLASSES)} as its model_type, which is {config.model_type}."
        )
    return Recipe(folder, encoder, revision, tokenizer, config.model_type, dtype, length, config.d_model)


def _located(setting: str, settings: Mapping[str, Any]) -> str:
    name: str = settings[setting]
    path = Path(settings["run_dir"], Path(name).expanduser())
    if path.is_dir():
        return str(path.resolve())
    if name.startswith((".", "/", "~")):
        raise RollscopeError(f"{setting}: there is no folder {path}.")
    return name


def _version(location: str) -> object:
    """A folder goes by its files, so that it may be moved, and new weights in it are noticed."""
    if not Path(location).is_absolute():
        return location
    files = [path for path in sorted(Path(location).iterdir()) if path.suffix in _MODEL_FILES]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _config_file(encoder: str, run_dir: str) -> tuple[Path, str | None]:
    if Path(encoder).is_absolute():
        return Path(encoder, "config.json"), None
    extra.require()
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(encoder, "config.json"))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        raise RollscopeError(
            f"text_encoder: {encoder} is no folder in {run_dir}, and Hugging Face did not give it: "
            + " ".join(str(error).split())
        ) from error
    return path, path.parent.name
