"""The conversations that a benchmark replays: a folder of transcripts, or generated ones.

A generated agent mostly returns to what it touched lately, and now and then to something from long ago. That is a
model of real work and not a sample of it: judge recall on transcripts where you have them.
"""

import argparse
import json
import random
from itertools import count, islice
from pathlib import Path

from resultstore import ResultStoreError
from resultstore.report.transcripts import read_transcript

from . import chat
from .logs import WORDS

VERBS = "load", "check", "merge", "send", "apply", "build", "parse", "settle"
NAMES = "Okafor", "Lindqvist", "Tanaka", "Müller", "Haddad", "Novak", "Ferreira", "Zhang"
CITIES = "Lisbon", "Osaka", "Denver", "Lagos", "Zürich", "Lima", "Perth", "Tromsø"


def transcripts(name):
    """An argument of a command: a transcript, or a folder of them."""
    if not files(Path(name)):
        raise argparse.ArgumentTypeError(f"{name} is neither a .json or .jsonl file nor a folder with some")
    return Path(name)


def files(*paths):
    found = [file for path in paths for file in (path, *path.rglob("*"))]
    return sorted(file for file in found if {".json", ".jsonl"} & set(file.suffixes) and file.is_file())


def histories(*paths):
    """Without a path, generated ones."""
    if not any(paths):
        return [conversation(field(seed), turns) for field in (Coding, Travel) for seed, turns in enumerate((60, 240))]
    try:
        return [chat.from_transcript(read_transcript(file)) for file in files(*paths)]
    except ResultStoreError as error:
        raise SystemExit(str(error)) from None


def conversation(agent, turns):
    return [chat.system(agent.instructions), *(message for turn in islice(agent.turns(), turns) for message in turn)]


class Agent:
    """A subclass has `instructions`, `ask` for the user's next message, and weighted `actions`.

    An action returns what the agent says, its tool, the arguments and the result.
    """

    def __init__(self, seed):
        self.random, self.touched = random.Random(f"{type(self).__name__} {seed}"), []

    def turns(self):
        """Endless lists of messages, each ending in a tool's result."""
        for number in count():
            turn = []
            if not number or self.random.random() < 0.07:
                turn += [chat.assistant("That part is done. What is next?")] * bool(number) + [chat.user(self.ask())]
            [action] = self.random.choices(list(self.actions), list(self.actions.values()))
            said, tool, arguments, result = action(self) if self.touched else self.look_up()
            id = f"call_{self.hex(20)}"
            yield [*turn, chat.assistant(said, [(id, tool, arguments)]), chat.result(id, result)]

    def recall(self):
        """Something touched earlier. The distance has a long tail."""
        distance = int(len(self.touched) ** self.random.random())
        self.touched.append(self.touched[-distance])
        return self.touched[-1]

    def hex(self, digits):
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def sentence(self):
        first, second, third = self.random.sample(WORDS, 3)
        return f"We {self.random.choice(VERBS)} the {first} before the {second}, unless the {third} has changed."


class Coding(Agent):
    instructions = "You maintain a web shop. Read before you edit, run the tests, and keep commits small."

    def name(self):
        return "_".join([self.random.choice(VERBS), *self.random.sample(WORDS, 2)])

    def statement(self):
        first, second = self.random.sample(WORDS, 2)
        return f"    {first} = {self.name()}({second}.id, limit={self.random.choice([10, 50, 250, 1000, 86400])})"

    def ask(self):
        rule = self.random.choice(["Do not change the schema.", "Keep the public names.", "Add no dependency."])
        return f"Ticket SHOP-{self.random.randrange(1000, 9999)}: {self.name()} is wrong. {self.sentence()} {rule}"

    def look_up(self):
        lines = []
        for _ in range(2 + min(int(self.random.lognormvariate(2, 0.9)), 120)):
            lines += [f"def {self.name()}(request):", f'    """{self.sentence()}"""']
            lines += [*(self.statement() for _ in range(self.random.randint(2, 7))), ""]
        self.touched.append((f"shop/{self.random.choice(WORDS)}/{self.name()}.py", lines))
        return self.show(*self.touched[-1])

    def show(self, path, lines):
        return "", "read_file", {"path": path}, "\n".join(f"{at}\t{line}" for at, line in enumerate(lines, 1))

    def read_again(self):
        return self.show(*self.recall())

    def search(self):
        name = self.recall()[1][0].removeprefix("def ").partition("_")[2].partition("(")[0]
        files = dict(self.touched).items()
        hits = (f"{path}:{at}:{line}" for path, lines in files for at, line in enumerate(lines, 1) if name in line)
        return "Who else uses this?", "grep", {"pattern": name}, "\n".join(islice(hits, 40)) or "No matches."

    def edit(self):
        path, lines = self.recall()
        at = self.random.choice([at for at, line in enumerate(lines) if " = " in line])
        old, new = lines[at], [self.statement() for _ in range(self.random.randint(1, 12))]
        lines[at : at + 1] = new
        return self.sentence(), "edit_file", {"path": path, "old": old, "new": "\n".join(new)}, f"Edited {path}."

    def test(self):
        path, lines = self.recall()
        cases = 2500 if self.random.random() < 0.04 else self.random.randint(3, 40)
        report = [f"tests/test_{self.random.choice(WORDS)}.py::test_{self.name()} PASSED" for _ in range(cases)]
        if self.random.random() < 0.4:
            got, wanted = self.random.sample(range(1000, 99999), 2)
            report.insert(cases // 2, f"FAILED {path}:{self.random.randrange(len(lines))}: assert {got} == {wanted}")
        report.append(f"{cases} passed in {self.random.uniform(1, 40):.2f}s")
        return "", "shell", {"command": f"pytest -v --cov {path}"}, "\n".join(report)

    def commit(self):
        command = f"git commit -m 'Mend {self.name()}' {self.recall()[0]}"
        return self.sentence(), "shell", {"command": command}, f"[main {self.hex(7)}] 1 file changed"

    actions = {look_up: 4, read_again: 2, search: 3, edit: 5, test: 4, commit: 1}  # noqa: RUF012


class Travel(Agent):
    instructions = "You work at a company's travel desk. Check a booking before you change it, and quote exact amounts."

    def date(self):
        return f"2026-{self.random.randint(1, 12):02}-{self.random.randint(1, 28):02}"

    def flight(self):
        start, end = self.random.sample(CITIES, 2)
        number, fare = f"LX{self.random.randrange(1000, 9999)}", f"{self.random.uniform(90, 2400):.2f} EUR"
        return {"flight": number, "from": start, "to": end, "date": self.date(), "fare": fare}

    def ask(self):
        team, limit = self.random.choice(CITIES), self.random.randrange(1000, 3000, 50)
        return (
            f"The {team} team's meeting has moved to {self.date()}. Rebook them, and never pay over {limit} EUR each."
        )

    def look_up(self):
        name = self.random.choice(NAMES)
        bookings = [
            {"booking": f"BK-{self.hex(6).upper()}", "traveller": name, "card": f"card_{self.hex(8)}"}
            | {"legs": [self.flight() for _ in range(self.random.randint(1, 4))]}
            for _ in range(1 + int(self.random.lognormvariate(1.3, 0.9)))
        ]
        self.touched.append(self.random.choice(bookings))
        return "", "find_bookings", {"traveller": name}, json.dumps(bookings, ensure_ascii=False)

    def search(self):
        booking = self.recall()
        route = {key: booking["legs"][0][key] for key in ("from", "to", "date")}
        offers = [self.flight() | route for _ in range(900 if self.random.random() < 0.03 else 20)]
        booking["legs"][0] = self.random.choice(offers[:20])
        return "Let me see what else flies that day.", "search_flights", route, json.dumps(offers, ensure_ascii=False)

    def rebook(self):
        booking = self.recall()
        leg = booking["legs"][0]
        arguments = {"booking": booking["booking"], "flight": leg["flight"], "card": booking["card"]}
        said = f"I am moving {booking['traveller']} to {leg['flight']} on {leg['date']}, at {leg['fare']}."
        return said, "rebook", arguments, json.dumps({"status": "confirmed", "ticket": self.hex(12)})

    def read_terms(self):
        clause = "{}. On a flight to {}, a change after {} costs {} EUR, and a cancellation is refunded as credit."
        terms = (
            clause.format(number, self.random.choice(CITIES), self.date(), self.random.randrange(20, 400, 5))
            for number in range(1, self.random.randint(8, 60))
        )
        return "", "fare_rules", {"booking": self.recall()["booking"]}, "\n".join(terms)

    actions = {look_up: 3, search: 3, rebook: 3, read_terms: 2}  # noqa: RUF012


def log(size, seed=0):
    """A server's log of about `size` bytes, with one error in its second half."""
    rng = random.Random(seed)
    lines = [
        f"2026-03-14T09:{at // 60 % 60:02}:{at % 60:02}Z INFO request={rng.getrandbits(48):012x} "
        f"GET /api/{rng.choice(WORDS)}/{rng.randrange(10**6):06} status=200 took={rng.randrange(900)}ms"
        for at in range(size // 92)
    ]
    lines[len(lines) * 2 // 3] = "2026-03-14T09:41:07Z ERROR deadlock detected in the ledger"
    return "\n".join(lines)


def records(size):
    """A list whose JSON takes about `size` bytes."""
    agent = Travel(size)
    return [agent.flight() for _ in range(size // 98)]
