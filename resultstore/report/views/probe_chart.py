"""A probe's hit rate by size and position, as an SVG file that needs nothing else."""

from collections.abc import Iterator

from ..probe.curve import Curve, Rate
from . import svg
from .tables import printable

# In pixels: the picture, and the plot within it.
_WIDTH = 720
_HEIGHT = 360
_LEFT = 60
_RIGHT = 700
_TOP = 70
_BOTTOM = 305

_TITLE_Y = 26
_LEGEND_Y = 50
_LEGEND_STEP = 70
_SIZES_Y = _BOTTOM + 22
_CAPTION_Y = _BOTTOM + 44
_RATES_X = _LEFT - 8
_HALF_A_LETTER = 4  # to centre a label on its line
_SIDE_STEP = 8  # between the positions of one size, so that their intervals do not overlap

_COLOURS = {"start": "#0072b2", "middle": "#d55e00", "end": "#009e73"}  # told apart with colour blindness too
_GREY = "#555"


def probe_chart(curve: Curve) -> str:
    title = f"Hit rate of {printable(curve.model)}, with 95% intervals"
    shapes = [
        svg.element("rect", width=_WIDTH, height=_HEIGHT, fill="white"),
        svg.text(_LEFT, _TITLE_Y, title, font_size=16),
        *_rate_axis(),
        *_size_axis(curve),
        *_threshold(curve.needed_rate),
        _series([(_x(curve, 0), curve.bare)], _GREY),
        *_positions(curve),
    ]
    body = "\n".join(["", *shapes, ""])
    picture = svg.element(
        "svg",
        body,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        font_family="sans-serif",
        font_size=13,
    )
    return picture + "\n"


def _rate_axis() -> Iterator[str]:
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = _y(share)
        yield svg.horizontal(y, _LEFT, _RIGHT, stroke="#ddd")
        yield svg.text(_RATES_X, y + _HALF_A_LETTER, f"{share:.0%}", text_anchor="end")


def _size_axis(curve: Curve) -> Iterator[str]:
    sizes = [f"{point.size:,}" for point in curve.sizes]
    for column, label in enumerate(["no filler", *sizes]):
        yield svg.text(_x(curve, column), _SIZES_Y, label, text_anchor="middle")
    middle = (_LEFT + _RIGHT) / 2
    yield svg.text(middle, _CAPTION_Y, "tokens in the request", text_anchor="middle")


def _threshold(needed_rate: float) -> Iterator[str]:
    legend = f"dashed: the {needed_rate:.0%} that a size needs"
    yield svg.horizontal(_y(needed_rate), _LEFT, _RIGHT, stroke=_GREY, stroke_dasharray="5 4")
    yield svg.text(_RIGHT, _LEGEND_Y, legend, text_anchor="end")


def _positions(curve: Curve) -> Iterator[str]:
    """A line for each position of the evidence, and its legend."""
    for number, (position, colour) in enumerate(_COLOURS.items()):
        shift = (number - 1) * _SIDE_STEP
        rates = []
        for column, point in enumerate(curve.sizes, 1):
            x = round(_x(curve, column) + shift, 1)
            rates.append((x, point.positions[position]))
        yield _series(rates, colour)
        legend_x = _LEFT + number * _LEGEND_STEP
        yield svg.text(legend_x, _LEGEND_Y, position, fill=colour, font_weight="bold")


def _series(rates: list[tuple[float, Rate]], colour: str) -> str:
    line = []
    marks = []
    for x, rate in rates:
        y = _y(rate.rate)
        line.append((x, y))
        marks.append(svg.vertical(x, _y(rate.low), _y(rate.high), opacity=0.5))
        marks.append(svg.element("circle", cx=x, cy=y, r=3.5))
    polyline = svg.element("polyline", points=svg.points(line), fill="none", stroke_width=2)
    return svg.element("g", polyline, *marks, stroke=colour, fill=colour)


def _x(curve: Curve, column: int) -> float:
    """Sizes are evenly spaced, since they usually double. Column 0 is for no filler."""
    width = (_RIGHT - _LEFT) / (len(curve.sizes) + 1)
    return round(_LEFT + width * (column + 0.5), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)
