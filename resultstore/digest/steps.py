"""Reading a call as a step: its label, what it is about, and the facts and lines that it puts in play."""

from collections.abc import Iterator, Sequence

from .calls import Argument, Labeller, file_of, is_plan, old_text, patched_files, subjects_of
from .effects import effect_of, is_search
from .entries import Entry, Step
from .facts import FactFinder, is_easy_to_guess
from .frame import plain_name
from .mentions import Channel


def read_step(call: Entry, arguments: Sequence[Argument], labeller: Labeller, finder: FactFinder) -> Step:
    note = call.note
    file = file_of(arguments)
    label = labeller.label(note.tool, arguments, file)
    files = [file] if file else dict.fromkeys(patched_files(arguments))
    old = old_text(arguments)
    return Step(
        tool=plain_name(note.tool),
        label=label,
        first=call,
        results=[],
        arguments=arguments,
        file=file,
        subjects=[note.text, *subjects_of(arguments), *files],
        effect=effect_of(note.tool, arguments, file),
        is_plan=any(is_plan(argument.value) for argument in arguments),
        command="\n".join(argument.text for argument in arguments if argument.is_command),
        is_search=is_search(arguments),
        delegates=not file and any(argument.is_briefing for argument in arguments),
        has_long_argument=bool(old) or any(argument.is_long for argument in arguments),
        replaces=old,
        sought=finder.identifiers(label),
    )


def mentions_in(step: Step, texts: Sequence[str]) -> Iterator[tuple[Channel, list[str]]]:
    """What stands in a short argument is far likelier to come again than what is part of a long text."""
    call = step.first
    short = {text for text in texts if "\n" not in text}
    for argument in step.arguments:
        short.update(argument.patched)
    used = short.union(step.sought)
    yield "used", [fact for fact in call.facts if fact in used]
    yield "drafted", [fact for fact in call.facts if fact not in used and not is_easy_to_guess(fact)]
    yield "typed", [line for line in call.lines if line in short]
    yield "written", [line for line in call.lines if line not in short]
