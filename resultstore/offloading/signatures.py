"""Makes a wrapper look like its tool to the frameworks that derive a schema from it."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def tool_name(function: Callable[..., Any]) -> str:
    function = _without_partials(function)
    return getattr(function, "__name__", type(function).__name__)


def is_async(function: Callable[..., Any]) -> bool:
    body = _body(function)
    return inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body)


def imitate(wrapper: Any, function: Callable[..., Any], name: str) -> None:
    body = _body(function)
    functools.update_wrapper(wrapper, body)
    wrapper.__wrapped__ = function
    wrapper.__doc__ = _docstring(function)
    if name != wrapper.__name__:
        wrapper.__name__ = wrapper.__qualname__ = name
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-in functions have none
        return

    # `inspect` does not evaluate the quoted annotations in a __signature__, so that is done here.
    scope = getattr(inspect.unwrap(body), "__globals__", {})
    declared = _resolve(signature.return_annotation, scope)
    streams = inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body)
    returns = _widen(declared, streams=streams)
    if returns == declared and body is function:
        return
    parameters = [p.replace(annotation=_resolve(p.annotation, scope)) for p in signature.parameters.values()]
    wrapper.__signature__ = signature.replace(parameters=parameters, return_annotation=returns)
    annotations = {p.name: p.annotation for p in parameters} | {"return": returns}
    wrapper.__annotations__ = {key: value for key, value in annotations.items() if value is not signature.empty}


def _docstring(function: Callable[..., Any]) -> str | None:
    """A partial has one only if it was given one. A callable object's may be on `__call__` or on its class."""
    if isinstance(function, functools.partial) and vars(function).get("__doc__"):
        return function.__doc__
    return _body(function).__doc__ or _without_partials(function).__doc__


def _widen(returns: Any, *, streams: bool) -> Any:
    """The wrapper's return type: a stub is text, and a generator's chunks come joined."""
    if returns in (inspect.Signature.empty, Any):
        return returns
    if streams:
        return bytes | str if typing.get_args(returns)[:1] == (bytes,) else str
    with contextlib.suppress(TypeError, SyntaxError):  # an annotation need not be a type
        return typing.Union[returns, str]  # noqa: UP007 (`|` fails on a forward reference)
    return returns


def _resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    if not isinstance(annotation, str):
        return annotation
    try:
        return typing.get_type_hints(SimpleNamespace(__annotations__={"": annotation}), scope, include_extras=True)[""]
    except Exception:  # a name that is defined later, or only for type checkers
        return annotation


def _without_partials(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _body(function: Callable[..., Any]) -> Any:
    """The function that runs when a partial or a callable object is called."""
    function = _without_partials(function)
    return function if inspect.isroutine(function) or hasattr(function, "__name__") else type(function).__call__
