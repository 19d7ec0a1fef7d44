"""The commands. Each lives in its own module, and imports what is heavy only when it runs."""

import re
import sys

import typer

from ..errors import ApiError, SetupError
from .chat import chat
from .check import check
from .common import errors, printable
from .evaluate import evaluate
from .example import example
from .index import index
from .init import init
from .schema import schema
from .serve import serve
from .tool import tool

app = typer.Typer(
    help="Run Dialogflow CX Playbook agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (init, check, serve, chat, tool, schema, example, index):
    app.command()(command)
app.command("eval")(evaluate)


def main() -> None:
    try:
        if re.search("[\udc80-\udcff]", "".join(sys.argv[1:])):
            raise SetupError("An argument is not UTF-8. Set your terminal's encoding to UTF-8.")
        app()
    except (SetupError, ApiError, OSError) as error:
        errors.print(printable(str(error)), style="red")
        sys.exit(1)
