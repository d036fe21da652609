"""What several commands accept."""

import os
from typing import Annotated

import typer

ROOT_HELP = "The store: a folder, or an s3://, gs:// or az:// URL."
SESSION_HELP = "The session's id. By default, the working directory."

Root = Annotated[str | None, typer.Option("--root", help=ROOT_HELP, show_default=False)]
SessionId = Annotated[str | None, typer.Option("--session", help=SESSION_HELP, show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")]


def session_id(given: str | None) -> str:
    return given or os.getcwd()
