"""From a caller's history to the view that is sent, and what the reply teaches."""

from .engine import Engine
from .footprint import Model
from .refusals import Addition, Refusals
from .request import Asker, CompactNow, Prepared, Request

__all__ = ["Addition", "Asker", "CompactNow", "Engine", "Model", "Prepared", "Refusals", "Request"]
