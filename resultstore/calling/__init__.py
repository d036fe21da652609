"""Calling a model: one exchange for every edge, its drivers, and `wrap_model`."""

from ..formats.asking import Answer, Call, CannotAsk, Question
from ..loops import in_thread
from .drivers import AsyncDriver, Driver
from .exchange import END, Adapter, Exchange
from .langchain import LangChainRequests, are_langchain
from .wrapper import OwnTools, wrap_model

__all__ = [
    "END",
    "Adapter",
    "Answer",
    "AsyncDriver",
    "Call",
    "CannotAsk",
    "Driver",
    "Exchange",
    "LangChainRequests",
    "OwnTools",
    "Question",
    "are_langchain",
    "in_thread",
    "wrap_model",
]
