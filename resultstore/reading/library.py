"""All that a session has stored, as texts that know their place in the conversation."""

import re
from collections import defaultdict

from ..errors import StorageError, UnknownHandle
from ..history import ATTACHMENTS, Note
from ..offloading import is_own_tool, stub_handle
from ..storage import Store, encode
from ..tables import as_text
from .index import Index
from .passages import PASSAGE_BYTES, SPEECH_BYTES, Passage, Text, split

# Indexing takes about 0.1 s and 3 MB of memory a megabyte. What is over these sizes is scanned for each search instead.
LARGEST_INDEXED_RESULT = 2 << 20  # a larger one is quicker to scan a few times than to index
ALL_INDEXED_RESULTS = 16 << 20  # which keeps the index near 100 MB

_OWN_ANSWER = re.compile(r"r_[a-z0-9]{8,}: |Found |No exact match|Error: ")
_OPENING_BYTES = 100  # of a result; more than `_OWN_ANSWER` needs


class Library:
    """Stored files never change, so each is read once."""

    def __init__(self, store: Store) -> None:
        self.index = Index()
        self.texts: dict[Text, None] = {}  # an ordered set
        self.sources: set[str] = set()
        self.damaged: set[str] = set()
        self._store = store
        self._results: dict[str, Text] = {}
        self._last_words: dict[int, list[Text | None]] = defaultdict(list)  # of each archive, by its last position
        self._room = ALL_INDEXED_RESULTS

    def update(self, sources: set[str]) -> None:
        self.damaged = set()
        archives = []
        for source in sorted(sources - self.sources):
            try:
                if source.startswith("r_"):
                    self._read_result(source)
                else:
                    archives.append(self._store.read_archive(source))
                self.sources.add(source)
            except (StorageError, UnknownHandle):
                self.damaged.add(source)
        fresh = []
        for notes in sorted(filter(None, archives), key=lambda notes: notes[0].position):
            texts = self._archived(notes)
            self._link_speech(texts, notes[0].position, notes[-1].position)
            fresh += texts
        self._add([*fresh, *self._results.values()])

    def _read_result(self, handle: str) -> None:
        blob = as_text(self._store.open(handle))
        text = Text(handle, "result", blob.label)
        if blob.size > min(LARGEST_INDEXED_RESULT, self._room):
            text.large = blob
        else:
            text.data = blob.read()
            self._room -= blob.size
        opening = text.data[:_OPENING_BYTES].decode(errors="ignore")
        if not _is_echo(blob.label, opening):
            self._results[handle] = text

    def _archived(self, notes: list[Note]) -> list[Text]:
        texts = []
        calls: dict[tuple[int, int] | None, Text] = {}
        for note in notes:
            is_lookup = note.kind == "call" and is_own_tool(note.tool)
            if note.kind in ATTACHMENTS or is_lookup or _is_echo(note.tool, note.text):
                continue
            text = self._text_of(note)
            text.kind = note.kind
            text.tool = note.tool
            text.speaker = note.speaker
            text.turn = note.position + 1
            if note.kind == "call":
                calls[note.call] = text
            elif note.call and note.call in calls:
                text.call = calls[note.call]
                text.call.result = text
            texts.append(text)
        return texts

    def _text_of(self, note: Note) -> Text:
        """For a stub, the result that it stands for. One that came twice counts as of the later turn."""
        if note.kind == "result":
            stored = self._results.get(stub_handle(note.text) or note.handle)
            if stored:
                return stored
        return Text(note.handle, note.kind, data=encode(note.text))

    def _link_speech(self, texts: list[Text], first_position: int, last_position: int) -> None:
        """An archive goes on from the one that ends just before it. If several do, as after a fork, it is unknown."""
        endings = self._last_words[first_position - 1]
        previous = endings[0] if len(endings) == 1 else None
        for text in texts:
            if text.is_speech and text.data:
                text.before = previous
                if previous:
                    previous.after = text
                previous = text
        self._last_words[last_position].append(previous)

    def _add(self, texts: list[Text]) -> None:
        passages: list[Passage] = []
        for text in texts:
            if text in self.texts:
                continue
            size = SPEECH_BYTES if text.is_speech else PASSAGE_BYTES
            own = list(split(text, text.data, size=size))
            first_row = len(self.index.passages) + len(passages)
            text.rows = range(first_row, first_row + len(own))
            passages += own
            self.texts[text] = None
        self.index.add(passages)


def _is_echo(tool: str, text: str) -> bool:
    """An answer of read_result or search_history, as opposed to that of another tool with a name like theirs."""
    return bool(_OWN_ANSWER.match(text)) and is_own_tool(tool)
