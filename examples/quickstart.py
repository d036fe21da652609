"""An agent loop over the source of Python's standard library. The tools are real; the model is scripted."""

import json
import re
import sysconfig
import tempfile
from pathlib import Path

from resultstore import Session

LIBRARY = Path(sysconfig.get_path("stdlib"))
SMALL_FILES = ["json/__init__.py", "json/decoder.py", "json/encoder.py", "shlex.py", "glob.py", "netrc.py"]
NOTES = """\
The survey is done, and no file was edited. argparse.py was too large to read whole, so only its errors were looked up.
shlex.py and netrc.py both split their input by hand. I also read yaml/loader.py. Next comes the question of versions.
"""


def script():
    """Yields what the model does next: a call, or its closing words. It is sent the last message."""
    stub = yield "read_file", {"path": "argparse.py"}
    handle = re.search(r"r_[a-z0-9]+", stub)[0]
    yield "read_result", {"handle": handle, "pattern": r"^class \w+Error"}
    for path in SMALL_FILES:
        yield "read_file", {"path": path}
    yield "The survey is done: seven modules read."
    yield "search_history", {"query": "json __version__"}
    yield "It declares 2.0.9."


def scripted_model():
    """Stands for `client.chat.completions.create`."""
    steps = script()

    def create(model, messages, tools):
        last = messages[-1]
        if "<resultstore-notes-request>" in last["content"]:
            step = NOTES  # one sentence names a file that was never read, and the check removes it
        else:
            step = steps.send(last["content"] if last["role"] == "tool" else None)
        message = {"role": "assistant", "content": step}
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return {"choices": [{"message": message, "finish_reason": "stop"}]}

    return create


def main(root):
    session = Session("quickstart", root=root, window=64_000, on_event=show_event)
    create = session.wrap_model(scripted_model())
    messages = []

    @session.wrap_tool
    def read_file(path: str) -> str:
        """Return a file of the standard library."""
        return (LIBRARY / path).read_text(encoding="utf-8")

    def run_agent(task):
        messages.append({"role": "user", "content": task})
        while True:
            reply = create(model="scripted", messages=messages)["choices"][0]["message"]
            messages.append(reply)
            if not reply.get("tool_calls"):
                return
            [call] = reply["tool_calls"]
            name = call["function"]["name"]
            arguments = json.loads(call["function"]["arguments"])
            answer = session.answer(call)
            messages.append(answer or {"role": "tool", "tool_call_id": call["id"], "content": read_file(**arguments)})
            show(name, arguments, messages[-1]["content"])

    run_agent("Survey the parsers. Never edit a file.")
    before = session.context_tokens
    compacted = session.compact(messages, focus="version numbers")
    print(f"\n== Phase boundary: {before:,} tokens before, {session.context_tokens:,} after")
    print(first_lines(compacted[0]["content"], 14))
    run_agent("Which version does the json package declare?")


def show_event(event):
    if event.kind.startswith("notes_"):
        print(f"\n== {event.message}")


def show(name, arguments, result):
    print(f"\n== {name}({json.dumps(arguments)})")
    if name == "read_file" and not result.startswith("<persisted-output>"):
        print(f"{len(result):,} characters, kept inline")
    else:
        print(first_lines(result, 24 if name == "search_history" else 8))


def first_lines(text, count):
    lines = text.splitlines()
    shown = [line[:150] for line in lines[:count]]
    if len(lines) > count:
        shown.append("...")
    return "\n".join(shown)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
