"""How much input a model accepts, by its name."""

import functools
import re

_GPT_OUTPUT = 128_000  # OpenAI sets this much aside in windows of 400,000 and more
_LARGE_GPT = 400_000
_OUTPUT_SHARE = 1 / 8  # elsewhere the output shares the window, and a reply seldom takes more than this
_MOST_OUTPUT = 32_000

# Totals that genai-prices lacks, or takes from a sibling model.
_CORRECTIONS = (
    (re.compile(r"gpt-5[.\d]*-chat"), 128_000),
    (re.compile(r"gemini-(?:2\.5|[3-9][.\d]*)-pro(?!.*(?:tts|image))|gemini-(?:pro|flash)-latest"), 1_048_576),
)


@functools.lru_cache(maxsize=256)
def window_of(model: str) -> int | None:
    """None for an unknown model. The first call takes most of a second."""
    if model.startswith("ft:"):  # OpenAI's fine-tuned ones, as in ft:gpt-4o:acme::id
        return window_of(model.split(":")[1])
    for pattern, total in _CORRECTIONS:
        if pattern.search(model):
            return _less_output(total)

    from genai_prices import Usage, calc_price

    for name in _spellings(model):
        try:
            found = calc_price(Usage(input_tokens=1), name, provider_id=_provider_of(name))
        except LookupError:
            continue
        total = found.model.context_window or 0  # input and output together
        if found.provider.id == "openai" and total >= _LARGE_GPT:
            return total - _GPT_OUTPUT
        if total:
            return _less_output(total)
    return None


def _spellings(model: str) -> list[str]:
    """Routers, frameworks and Bedrock put a provider in front: openai/gpt-5, openai:gpt-5, us.anthropic.claude-..."""
    return [model, re.split("[/:]", model)[-1], model.partition("anthropic.")[2]]


def _provider_of(name: str) -> str | None:
    """genai-prices tells all providers by a model's name but Bedrock."""
    return "aws" if re.search(r"\b(?:amazon|meta|mistral)\.", name) else None


def _less_output(total: int) -> int:
    return total - min(int(total * _OUTPUT_SHARE), _MOST_OUTPUT)
