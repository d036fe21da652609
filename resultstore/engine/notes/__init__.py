"""The agent's own notes: when to ask its model for them, the call itself, and how they are stored."""

from .caller import NotesCaller
from .notebook import Notebook
from .taker import NoteTaker

__all__ = ["NoteTaker", "Notebook", "NotesCaller"]
