"""Checks on real logs and tool outputs, which the repository cannot hold. The tests generate theirs.

    python -m benchmarks.real_data LOGS OUTPUTS

LOGS holds agents' logs as .jsonl, and request bodies of Anthropic Messages or Responses as .json. OUTPUTS holds tool
results that are large enough to be offloaded.
"""

import argparse
import json
import logging
import tempfile
from functools import partial
from pathlib import Path

from resultstore import Session
from resultstore.report.overview import report_on
from resultstore.report.transcripts import read_transcript
from tests.offloading.conftest import Rig
from tests.offloading.test_offload_previews import check_stub
from tests.support.providers import THINKING, Anthropic, Responses, blocks_of


def report_adds_up(path, scratch):
    report = report_on(read_transcript(path), window=200_000)
    assert sum(report.parts.values()) == report.total_tokens > 0
    assert min(report.parts.values()) >= 0
    assert report.from_provider == (path.suffix == ".jsonl")


def compacted_log_can_be_read(path, scratch):
    transcript = read_transcript(path)
    shorter = Session(root=scratch).compact(transcript.messages)
    written = scratch / "compacted.jsonl"
    written.write_text(transcript.with_messages(shorter), "utf-8")
    assert len(read_transcript(written).messages) == len(shorter)


def whole_body_compacts(path, scratch, window):
    messages, provider = _body(path, window)
    messages = messages[: _request_ends(messages)[-1]]
    sent = Session(root=scratch, window=window).compact(messages)
    provider.accept(sent)
    assert len(json.dumps(sent)) < 0.7 * len(json.dumps(messages))
    if isinstance(provider, Anthropic):
        assert not [block for message in sent for block in blocks_of(message) if block["type"] in THINKING]


def each_request_is_valid(path, scratch, window):
    messages, provider = _body(path, window)
    session = Session(root=scratch, window=window)
    for end in _request_ends(messages):
        session.record_usage(provider.accept(session.prepare(messages[:end])))
        assert session.context_tokens <= window


def stub_is_true(path, scratch):
    check_stub(Rig(scratch), path.read_text("utf-8"))


def _body(path, window):
    """Its messages, and a stand-in for the provider that refuses what the real one would."""
    body = json.loads(path.read_text("utf-8"))
    if "messages" in body:
        return body["messages"], Anthropic(window, check_signatures=False)
    provider = Responses(window)
    provider.remember(body["input"])
    return body["input"], provider


def _request_ends(messages):
    """The lengths at which the model was asked."""
    asks = [message.get("role") == "user" or message.get("type", "").endswith("_output") for message in messages]
    return [at + 1 for at, is_asking in enumerate(asks) if is_asking and asks[at + 1 : at + 2] != [True]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", type=Path)
    parser.add_argument("outputs", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    for_bodies = [partial(whole_body_compacts, window=window) for window in (8000, 32_000, 128_000)]
    for_bodies += [partial(each_request_is_valid, window=window) for window in (12_000, 32_000)]
    for paths, checks in (
        (options.logs.iterdir(), [report_adds_up, compacted_log_can_be_read]),
        (options.logs.glob("*.json"), for_bodies),
        (options.outputs.iterdir(), [stub_is_true]),
    ):
        for path in sorted(paths):
            print(path.name, flush=True)
            for check in checks:
                with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
                    check(path, Path(scratch))
    print("All checks hold")


if __name__ == "__main__":
    main()
