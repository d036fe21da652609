"""What google-genai does beyond Gemini's wire format: it takes loose parts for contents, and runs Python functions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from ..formats.wire import field
from ..history import Wire

_PYTHON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def with_whole_contents(arguments: Wire) -> Wire:
    """With strings, parts, files and images gathered into contents, as the SDK would before it sends them."""
    given = arguments.get("contents")
    if not given:
        return arguments
    contents: list[Any] = []
    for are_contents, items in groupby(given if isinstance(given, list) else [given], _is_content):
        run = list(items)
        contents += run if are_contents else _gathered(run)
    return {**arguments, "contents": contents}


def _is_content(item: object) -> bool:
    return field(item, "parts") is not None or field(item, "role") is not None


def _gathered(loose: Iterable[Any]) -> list[Any]:
    """A list among them stands by itself. The others join their neighbours."""
    contents: list[Any] = []
    for are_lists, items in groupby(loose, lambda item: isinstance(item, list)):
        if are_lists:
            for pieces in items:
                contents += _contents_of(pieces)
        else:
            contents += _contents_of(list(items))
    return contents


def _contents_of(pieces: list[Any]) -> Iterator[Any]:
    """Calls are the model's, and all else is the user's."""
    from google.genai import types

    parts = types.UserContent(parts=pieces).parts
    for are_calls, run in groupby(parts, lambda part: part.function_call is not None):
        yield types.Content(role="model" if are_calls else "user", parts=list(run))


def calls_functions_itself(arguments: Wire) -> bool:
    """Whether the SDK will run the tools in a loop of its own. One declared function would turn that off."""
    config = arguments.get("config")
    automatic = field(config, "automatic_function_calling") or field(config, "automaticFunctionCalling")
    tools = field(config, "tools") or ()
    declared = [tool for tool in tools if isinstance(tool, Mapping) or hasattr(tool, "model_dump")]
    if any(field(tool, "function_declarations") or field(tool, "functionDeclarations") for tool in declared):
        return False
    has_functions = len(declared) < len(tools)
    return has_functions and not field(automatic, "disable")


def as_function(tool: Wire, call_tool: Callable[[str, Wire], str]) -> Callable[..., str]:
    """A tool of ours, given in MCP's format, for that loop. The SDK reads the schema off the signature."""

    def function(**arguments: Any) -> str:
        return call_tool(tool["name"], {name: value for name, value in arguments.items() if value is not None})

    schema = tool["inputSchema"]
    parameters = []
    described = [tool["description"]]
    for name, property in schema["properties"].items():
        kind: Any = _PYTHON_TYPES[property["type"]]
        parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        if name not in schema.get("required", ()):
            parameter = parameter.replace(annotation=kind | None, default=None)
        parameters.append(parameter)
        if "description" in property:
            described.append(f"{name}: {property['description']}")
    function.__name__ = function.__qualname__ = tool["name"]
    function.__doc__ = "\n".join(described)
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
