"""What the model is asked, and what counts as the right answer."""

import random
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...errors import InvalidInput
from ..transcripts.records import Record, blaming, read_records

OWN = "your own"
_CONSONANTS = "bdfgklmnprstvz"
_VOWELS = "aeiou"
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


class Case(NamedTuple):
    kind: str
    evidence: str
    question: str
    answers: tuple[str, ...]
    """Any one of them is right."""
    decoys: tuple[str, ...] = ()
    """A reply that names one of these is wrong, so that copying all the evidence earns nothing."""

    def is_answered_by(self, reply: str) -> bool:
        right = any(_mentions(reply, answer) for answer in self.answers)
        return right and not any(_mentions(reply, decoy) for decoy in self.decoys)


def read_cases(path: str) -> list[Case]:
    try:
        source = read_records(path)
        if source.torn_line:
            raise InvalidInput(f"line {source.torn_line} is not valid JSON.")
        if not source.records:
            raise InvalidInput("it holds no cases.")
        return [_own_case(record) for record in source.records]
    except InvalidInput as error:
        raise InvalidInput(f"Cannot read {path}: {error}") from None


def generate_cases(kinds: Sequence[str], count: int) -> list[Case]:
    """`count` of each kind, the same in every run."""
    if not set(kinds) <= KINDS.keys():
        raise InvalidInput(f"--kinds takes some of {','.join(KINDS)}, not {','.join(kinds)!r}")
    cases = []
    for kind in dict.fromkeys(kinds):
        for number in range(count):
            rng = random.Random(f"{kind} {number}")
            cases.append(KINDS[kind](rng))
    return cases


def lookalike(rng: random.Random) -> str:
    """A line in the form of generated evidence. Its names are longer than any case's, so it changes no answer."""
    depot, other = _names(rng, 2, syllables=4)
    [code] = _codes(rng, 1)
    lines = [
        _has_code(depot, code),
        _forwards(depot, other),
        _ships(depot, _crates(rng)),
    ]
    return rng.choice(lines)


def _own_case(record: Record) -> Case:
    with blaming(record):
        evidence = record.value["context"]
        question = record.value["question"]
        answer = record.value["answer"]
        if not (_is_text(evidence) and _is_text(question)):
            raise InvalidInput("its context and its question must be text.")
        answers = answer if isinstance(answer, list) else [answer]
        if not answers or not all(map(_is_answer, answers)):
            raise InvalidInput("its answer must be text, a number, or a list of those.")
        return Case(OWN, evidence, question, tuple(map(str, answers)))


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_answer(value: object) -> bool:
    return _is_text(value) or isinstance(value, int | float)


def _lookup(rng: random.Random) -> Case:
    depot, other = _names(rng, 2)
    code, decoy = _codes(rng, 2)
    lines = [_has_code(depot, code), _has_code(other, decoy)]
    return Case(
        kind="lookup",
        evidence=_shuffled(rng, lines),
        question=f"What is the door code of depot {depot}?",
        answers=(code,),
        decoys=(decoy,),
    )


def _chain(rng: random.Random) -> Case:
    """Two hops to a code, beside a second chain of the same shape."""
    depots = _names(rng, 6)
    code, decoy = _codes(rng, 2)
    lines = _hops(depots[:3], code) + _hops(depots[3:], decoy)
    return Case(
        kind="chain",
        evidence=_shuffled(rng, lines),
        question=f"Mail is sent to depot {depots[0]}. What is the door code of the depot where it finally ends up?",
        answers=(code,),
        decoys=(decoy,),
    )


def _hops(depots: list[str], code: str) -> list[str]:
    first, second, last = depots
    return [_forwards(first, second), _forwards(second, last), _has_code(last, code)]


def _sum(rng: random.Random) -> Case:
    depot, other = _names(rng, 2)
    loads = [_crates(rng) for _ in range(3)]
    lines = [_ships(depot, crates) for crates in loads]
    lines.append(_ships(other, min(loads) + 1))
    return Case(
        kind="sum",
        evidence=_shuffled(rng, lines),
        question=f"How many crates did depot {depot} ship in all?",
        answers=(str(sum(loads)),),
    )


KINDS: dict[str, Callable[[random.Random], Case]] = {"lookup": _lookup, "chain": _chain, "sum": _sum}


def _has_code(depot: str, code: str) -> str:
    return f"The door code of depot {depot} is {code}."


def _forwards(depot: str, to: str) -> str:
    return f"Depot {depot} forwards all its mail to depot {to}."


def _ships(depot: str, crates: int) -> str:
    return f"Depot {depot} shipped a load of {crates} crates."


def _names(rng: random.Random, count: int, syllables: int = 3) -> list[str]:
    """Made up, so that nothing that the model has learned can help."""
    names: list[str] = []
    while len(names) < count:
        name = "".join(_syllable(rng) for _ in range(syllables)).title()
        if name not in names:
            names.append(name)
    return names


def _syllable(rng: random.Random) -> str:
    return rng.choice(_CONSONANTS) + rng.choice(_VOWELS)


def _codes(rng: random.Random, count: int) -> list[str]:
    return [str(code) for code in rng.sample(range(10_000, 100_000), count)]


def _crates(rng: random.Random) -> int:
    return rng.randrange(11, 90)  # two digits: the task is to find the loads, not to do hard sums


def _shuffled(rng: random.Random, lines: list[str]) -> str:
    return "\n".join(rng.sample(lines, len(lines)))


def _mentions(reply: str, value: str) -> bool:
    """As a whole word or number: 42 is not in 142, 3.42, 42.5 or -42. Scripts without spaces need no boundary."""
    value = _normal(value)
    pattern = re.escape(value)
    if re.match(r"[a-z0-9]", value):
        pattern = rf"(?<![a-z0-9]){pattern}"
    if value[:1].isdigit():
        pattern = rf"(?<!\d\.)(?<! -)(?<!^-){pattern}"
    if value[-1:].isdigit():
        pattern += r"(?!\d|\.\d*[1-9])"
    elif re.search(r"[a-z]\Z", value):
        pattern += r"(?![a-z0-9])"
    return re.search(pattern, _normal(reply)) is not None


def _normal(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return _THOUSANDS_COMMA.sub("", " ".join(words))
