"""The few shapes that the charts are made of. A keyword is an attribute: `stroke_width`, or `class_`."""

from html import escape

Position = tuple[float, float]


def element(name: str, *children: str, **attributes: object) -> str:
    opening = name
    for keyword, value in attributes.items():
        attribute = keyword.strip("_").replace("_", "-")
        opening += f' {attribute}="{value}"'
    if not children:
        return f"<{opening}/>"
    return f"<{opening}>{''.join(children)}</{name}>"


def text(x: float, y: float, words: str, **attributes: object) -> str:
    return element("text", escape(words), x=round(x, 1), y=round(y, 1), **attributes)


def horizontal(y: float, left: float, right: float, **attributes: object) -> str:
    return element("path", **attributes, d=f"M{left} {y}H{right}")


def vertical(x: float, bottom: float, top: float, **attributes: object) -> str:
    return element("path", **attributes, d=f"M{x} {bottom}V{top}")


def points(positions: list[Position]) -> str:
    return " ".join(f"{x},{y}" for x, y in positions)
