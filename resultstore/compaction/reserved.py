"""Which turns a compaction may not fold away."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from ..digest.frame import is_only_digest
from ..history import Message
from ..host import is_host_text, is_skill
from ..turns import first_unexpired, has, pair_results, split_turns

_UNANSWERED_IN_A_ROW = 4  # more user messages than this without a reply are a backlog, and the older ones may go
_LATEST_TASKS = 4  # a task and its follow-ups; all of them could outgrow the window of a long-lived agent


class Turns:
    """The turns of a view, by number, and the rules that hold them in place."""

    def __init__(self, messages: Sequence[Message], pinned_tools: Container[str]) -> None:
        self.messages = messages
        self.spans = split_turns(messages)
        self.pairs = pair_results(messages)
        self._turn_of = [number for number, span in enumerate(self.spans) for _ in span]
        self._ties = self._find_ties()
        self.newest = self._first_unanswered()
        """From this turn on the model has not seen the messages yet."""
        reserved = [
            *self._instructions(),
            *self._pinned(pinned_tools),
            *self._needed_by_provider(),
            *self._question_and_skill(),
            *self._tasks(),
            *self._running_calls(),
        ]
        self.lasting = self.with_ties(self._turn_of[index] for index in reserved)
        """Turns that stay however old they are."""

    def with_ties(self, turns: Iterable[int]) -> set[int]:
        """These turns, and those without which they would not be a valid request."""
        kept = set(turns)
        while True:
            broken = [tie for tie in self._ties if tie & kept and tie - kept]
            if not broken:
                return kept
            kept.update(*broken)

    def _find_ties(self) -> list[set[int]]:
        """Sets of turns that stay or go together: a call and its late result, an approval and its call."""
        ties = []
        for (answer, _), (call, _) in self.pairs.items():
            ties.append({self._turn_of[call], self._turn_of[answer]})
        by_name: defaultdict[str, set[int]] = defaultdict(set)
        for index, message in enumerate(self.messages):
            for part in message.parts:
                if part.tie:
                    by_name[part.tie].add(self._turn_of[index])
        ties += by_name.values()
        return [tie for tie in ties if len(tie) > 1]

    def _first_unanswered(self) -> int:
        last = len(self.spans) - 1
        earliest = max(last + 1 - _UNANSWERED_IN_A_ROW, 0)
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if message.role == "tool":
                return self._turn_of[index]
            if has(message, "assistant") or has(message, "call"):
                after_reply = self._turn_of[index] + 1
                return min(max(after_reply, earliest), last)
        return earliest

    # Each of these gives the indexes of messages.

    def _instructions(self) -> Iterator[int]:
        unexpired = first_unexpired(self.messages)
        for index, message in enumerate(self.messages):
            has_expired = message.expires and index < unexpired
            if message.role == "system" and not has_expired:
                yield index

    def _pinned(self, tools: Container[str]) -> Iterator[int]:
        for index, message in enumerate(self.messages):
            if any(part.kind == "result" and part.tool in tools for part in message.parts):
                yield index

    def _needed_by_provider(self) -> Iterator[int]:
        for index, message in enumerate(self.messages):
            if message.provider_summary or any(part.reserved for part in message.parts):
                yield index

    def _question_and_skill(self) -> list[int]:
        """The newest skill that was loaded for the question says how to answer it."""
        skills = []
        for index in reversed(range(len(self.messages))):
            texts = [part.text for part in self.messages[index].parts if part.kind == "user"]
            if any(map(is_skill, texts)):
                skills.append(index)
            if any(map(_is_the_users, texts)):
                return [index, *skills[:1]]
        return skills[:1]

    def _tasks(self) -> list[int]:
        """A sub-agent's task may be encrypted, and then no digest can carry it."""
        tasks = [index for index, message in enumerate(self.messages) if message.is_task]
        return tasks[:1] + tasks[-_LATEST_TASKS:]

    def _running_calls(self) -> list[int]:
        is_running = {}
        for index, message in enumerate(self.messages):
            for at, part in enumerate(message.parts):
                place = index, at
                call = self.pairs.get(place, place)
                is_running[call] = part.running  # the latest answer decides
        return [index for (index, _), running in is_running.items() if running]


def _is_the_users(text: str) -> bool:
    """A digest whose record is lost comes back as a user message too."""
    return not is_host_text(text) and not is_only_digest(text)
