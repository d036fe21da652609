"""Telling Ollama from other servers. It leaves the oldest messages out of a long prompt, and reports no error."""

import re

from .wire import count, field

_FINGERPRINT = "fp_ollama"
_NAME = re.compile(
    r"^ollama(?:_chat)?[/:]"  # as LiteLLM and the frameworks name it
    r"|:(?:latest|e?[\d.x]+[bm])\b"  # a tag, as in qwen3:8b
    r"|^(?!gpt)[a-z]{3,}\d[\d.]*$"  # a name without a tag, such as llama3.2; gpt4 is a deployment on Azure
)


def is_ollamas_model(name: str) -> bool:
    return bool(_NAME.search(name))


def is_from_ollama(report: object) -> bool:
    """For a response of its Chat endpoint or of its own API, or a usage that has taken `ollamas_mark` over."""
    return bool(ollamas_mark(report) or count(report, "prompt_eval_count"))


def ollamas_mark(response: object) -> dict[str, str]:
    """Empty for another server's."""
    is_marked = field(response, "system_fingerprint") == _FINGERPRINT
    return {"system_fingerprint": _FINGERPRINT} if is_marked else {}
