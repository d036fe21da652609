"""Context size per request, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from ..figures import Request
from . import svg

# In pixels: the picture, and the plot within it.
_WIDTH = 1000
_HEIGHT = 250
_LEFT = 48
_RIGHT = 984
_TOP = 18
_BOTTOM = 222

_TOKENS_X = _LEFT - 8
_NUMBERS_Y = _BOTTOM + 20
_HALF_A_LETTER = 4  # to centre a label on its line
_WIDEST_BAR = 6

_HEADROOM = 1.06  # above the highest line
_NEAR = 1.6  # a window further above the peak would squash the curve
_MOST_TOKEN_TICKS = 5
_MOST_REQUEST_TICKS = 10


class _Axes(NamedTuple):
    requests: int
    top: float

    def x(self, index: float) -> float:
        last = max(self.requests - 1, 1)
        return round(_LEFT + (_RIGHT - _LEFT) * index / last, 1)

    def y(self, tokens: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * tokens / self.top, 1)


def chart(series: Mapping[str, Sequence[Request]], window: int) -> str:
    """`series` maps a CSS class to its requests."""
    axes = _axes_for(series, window)
    shapes = [*_token_axis(axes), *_request_axis(axes)]
    if window <= axes.top:
        shapes += _window_line(axes.y(window))
    for name, requests in series.items():
        marks = _area(requests, axes)
        if len(series) == 1:
            marks += _uncached_bars(requests, axes)
        marks += _compactions(requests, axes)
        shapes.append(svg.element("g", *marks, class_=name))
    return svg.element("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label="Tokens per request")


def _axes_for(series: Mapping[str, Sequence[Request]], window: int) -> _Axes:
    """They reach the window only if the context comes near it."""
    sizes = [request.tokens for request in chain(*series.values())]
    highest = max([1, *sizes])
    if window < _NEAR * highest:
        highest = max(highest, window)
    longest = max(map(len, series.values()))
    return _Axes(longest, _HEADROOM * highest)


def _token_axis(axes: _Axes) -> Iterator[str]:
    step = _round_up(axes.top / _MOST_TOKEN_TICKS)
    for tokens in range(0, int(axes.top) + 1, step):
        y = axes.y(tokens)
        yield svg.horizontal(y, _LEFT, _RIGHT, class_="grid")
        yield svg.text(_TOKENS_X, y + _HALF_A_LETTER, _short(tokens), text_anchor="end")


def _request_axis(axes: _Axes) -> Iterator[str]:
    step = _round_up(axes.requests / _MOST_REQUEST_TICKS)
    multiples = range(step, axes.requests + 1, step)
    for number in sorted({1, *multiples}):
        yield svg.text(axes.x(number - 1), _NUMBERS_Y, str(number), text_anchor="middle")


def _window_line(y: float) -> Iterator[str]:
    yield svg.horizontal(y, _LEFT, _RIGHT, class_="window")
    yield svg.text(_LEFT + 4, y - 6, "window")  # clear of the axis and of the line


def _area(requests: Sequence[Request], axes: _Axes) -> list[str]:
    line = [(axes.x(at), axes.y(request.tokens)) for at, request in enumerate(requests)]
    bottom_left = axes.x(0), _BOTTOM
    bottom_right = axes.x(len(requests) - 1), _BOTTOM
    return [
        svg.element("polygon", points=svg.points([bottom_left, *line, bottom_right])),
        svg.element("polyline", points=svg.points(line)),
    ]


def _uncached_bars(requests: Sequence[Request], axes: _Axes) -> Iterator[str]:
    spacing = (_RIGHT - _LEFT) / max(axes.requests, 1)
    width = f"{min(spacing / 2, _WIDEST_BAR):.2f}"
    for at, request in enumerate(requests):
        if request.cached is None:
            continue
        uncached = max(request.tokens - request.cached, 0)
        yield svg.vertical(axes.x(at), _BOTTOM, axes.y(uncached), class_="uncached", stroke_width=width)


def _compactions(requests: Sequence[Request], axes: _Axes) -> Iterator[str]:
    for at, (before, after) in enumerate(pairwise(requests)):
        if not after.compacted:
            continue
        sizes = f"{before.tokens:,} to {after.tokens:,} tokens"
        tip = svg.element("title", f"Compaction before request {at + 2}: {sizes}")
        yield svg.element("circle", tip, class_="compaction", cx=axes.x(at), cy=axes.y(before.tokens), r=5)


def _short(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1_000_000:g}M"
    if tokens >= 1000:
        return f"{tokens / 1000:g}k"
    return str(tokens)


def _round_up(least: float) -> int:
    """To 1, 2 or 5 times a power of ten."""
    digits = math.floor(math.log10(max(least, 1)))
    power: int = 10**digits
    for factor in (1, 2, 5):
        if power * factor >= least:
            return power * factor
    return power * 10
