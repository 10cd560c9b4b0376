"""Fill in the Jinja templates of page/."""

from contextlib import suppress
from pathlib import Path

import jinja2
from markupsafe import Markup

from rollscope._base.words import Fields

_HERE = Path(__file__).parent


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Kept like Python's own bytecode: beside the source, if that can be written."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def render(variables: Fields) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "page"),
        bytecode_cache=_CompiledTemplates(str(_HERE / "__pycache__")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = lambda name: Markup((_HERE / "page" / name).read_text("utf-8"))
    return environment.get_template("report.html.jinja").render(variables)
