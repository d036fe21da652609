"""The one ranker. A score is the logarithm of what a piece of text is worth for each token that it takes.

It is a weighted sum of named features, so a weight of 0.7 doubles the worth.
"""

from collections.abc import Iterable, Mapping
from operator import mul

Features = Mapping[str, float]
UnitFeatures = dict[int, dict[str, float]]
"""A unit's index in its passage -> its features."""

# No transcript says what its reader needed to know, so these cannot be fitted. They follow one rule, that what cannot
# be had again comes first, and were adjusted on the hand-over exam. `appraiser`, `speech`, `details` and `outcomes`
# say when each feature applies.
STORY = {
    # Any candidate
    "log_age": -0.4,  # in replies of the model
    "log_repeats": -0.7,  # how often its wording has come before
    "in_focus": 3.0,  # it shares a word with the focus
    "superseded": -0.7,  # the same call was made again
    "before_notes": -1.0,  # the model's notes tell of that time
    "told_in_notes": -1.2,  # and more so of what it said itself
    # A call with the gist of its result
    "step": 0.5,
    "log_step_tokens": -0.7,
    "log_tool_share": -0.25,  # of all calls: a rare tool marks a turn of events
    "failed": 0.9,
    "changes": 0.7,  # it writes a file, or its name or command has a verb such as "delete"
    "acts": 0.7,  # a long argument or a short result, as changes have
    "only_looks": -0.7,  # a search or a file's text, which can be had again
    "ends_request": 0.4,  # the assistant then answered the user
    "delegates": 1.5,  # a long prompt, as to a sub-agent, whose findings cannot be had again
    "still_running": 1.0,  # and not asked about again
    "polled_again": -1.0,  # it was running, and a later call tells more
    "asks": 2.0,  # its result is a question, so perhaps a person's, though nothing says so
    "from_a_person": 5.0,  # outranks all else
    "latest_plan": 5.0,  # so does this
    # Any unit
    "log_tokens": -0.3,  # a longer sentence tells more, though not quite in proportion
    "log_overhead": -0.7,  # the step, keys or header that it must bring along
    "log_rank": -0.4,  # among the units of its text, so that no one text takes all the room
    "fragment": -2.0,  # a heading or lead-in, which comes with what it introduces
    "names_a_fact": 0.4,
    "failure_word": 0.5,
    # The assistant's sentences
    "assistant": 2.9,
    "hands_back": 0.1,  # in a message to the user, not between calls
    "verdict": 0.7,  # one of the first two there
    "answered": 1.0,  # a question that the user then answered
    "option": 0.5,  # a list item beside such a question
    "last_word": 1.2,  # in its latest message
    "announcement": -1.3,  # of the call that follows
    "pleasantry": -1.5,
    "code_block": -0.8,
    # The sentences of a long message from the user or the host
    "paste": 0.8,
    "rule": 1.0,
    "message_edge": 2.0,  # its first or last
    # The units of a long result or argument
    "opening": 0.6,
    "closing": 0.6,
    "failure": 2.7,
    "explains_failure": 2.4,  # indented under one
    "tally": 2.0,  # of tests or findings
    "stands_out": 2.5,  # from a log's templates; shared among all that do
    "measurement": 1.8,  # a label and a fraction, printed by a command
    "sought": 1.0,  # it holds a name from the call
    "echoed": 1.0,  # it holds a name that the model then used
    "prose": 0.2,
    "on_topic": 0.8,  # it shares words with the call and the next replies
    "report": 0.9,  # prose in answer to a long prompt: a sub-agent's
    "authored": 1.2,  # prose in a long argument, such as a plan or a report that the model wrote
    "definition": 1.3,
    "comment": 0.3,
    "changed": 0.4,  # new in an edit
    "in_listing": -0.8,
    # Facts and lines, on top of their chance of reuse
    "reuse": 8.8,  # how the room is split with the timeline; docs/benchmarks.md shows both sides
    "log_spare_room": 1.5,  # a large digest has told its story, and spends the rest on exact strings
    "log_scant_room": 5.5,  # a small one tells what happened first, since a file can be read again
    "signature": -1.4,  # the line that defines a name, against the name itself
    "in_context": 0.3,  # a figure's sentence or record tells more than the figure
    "term_in_focus": 9.0,
}

REUSE = {
    # The chance that one of the next calls repeats a fact or a line. `benchmarks/weights.py` fits these.
    "comment_line": -0.2,
    "dotted": -0.36,
    "drafted": -1.66,
    "drafted_log_age": -0.74,
    "drafted_log_count": 0.09,
    "drafted_log_crowd": -0.32,
    "fact_file_edited": -0.43,
    "fact_of_file": 0.08,
    "in_log": -0.51,
    "line": -2.44,
    "line_file_edited": 0.3,
    "line_log_length": -0.48,
    "line_of_file": 0.1,
    "log_uptake": 0.23,
    "odd": -0.33,
    "odd_log_age": -0.96,
    "odd_log_count": 0.08,
    "odd_log_crowd": -0.77,
    "path": 0.05,
    "read": -1.33,
    "read_log_age": -0.71,
    "read_log_count": -0.47,
    "read_log_crowd": -0.3,
    "said": -2.45,
    "said_log_age": -0.7,
    "said_log_count": 0.14,
    "said_log_crowd": -0.17,
    "seen": -3.1,
    "seen_log_age": -0.74,
    "seen_log_count": -0.02,
    "seen_log_crowd": -0.29,
    "several_words": -0.26,
    "typed": -0.71,
    "typed_log_age": -0.55,
    "typed_log_count": 0.58,
    "typed_log_crowd": 0.24,
    "used": -0.43,
    "used_log_age": -0.59,
    "used_log_count": 0.43,
    "used_log_crowd": -0.81,
    "written": -0.38,
    "written_log_age": -0.76,
    "written_log_count": 0.45,
    "written_log_crowd": -0.3,
}

WEIGHTS = STORY | REUSE


def score(features: Features) -> float:
    terms: Iterable[float] = map(mul, map(WEIGHTS.__getitem__, features), features.values())
    return sum(terms)
