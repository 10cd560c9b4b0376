"""The extra `embed`, which the core install lacks."""

from importlib.util import find_spec

from rollscope._base.errors import RollscopeError

ADVICE = "text_table needs the extra `embed`. In Rollscope's folder, run: pip install '.[embed]'"

_PACKAGES = ("huggingface_hub", "safetensors", "torch", "transformers")


def is_installed() -> bool:
    return all(find_spec(package) for package in _PACKAGES)


def require() -> None:
    if not is_installed():
        raise RollscopeError(ADVICE)
