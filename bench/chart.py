"""A bar chart in SVG."""

from dataclasses import dataclass
from html import escape

from report import figure

WIDTH, MARGIN, LABELS, LONGEST_BAR = 720, 16, 130, 480
LINE, GAP = 22, 14
FIRST, OTHERS, INK = "#1f6feb", "#9aa4b0", "#1f2328"


@dataclass(frozen=True)
class Group:
    title: str
    # Seconds, by engine.
    bars: dict[str, float]


def text(x: float, y: float, words: str, weight: str = "normal") -> str:
    return (
        f'<text x="{x:.0f}" y="{y + 15:.0f}" font-weight="{weight}">{escape(words.replace("`", ""))}</text>'
    )


def draw(groups: list[Group]) -> str:
    y = MARGIN
    shapes = [text(MARGIN, y, "Wall time. Shorter is better, and each pair has a scale of its own.")]
    for group in groups:
        y += LINE + GAP
        shapes.append(text(MARGIN, y, group.title, "bold"))
        for index, (engine, seconds) in enumerate(group.bars.items()):
            y += LINE
            length = LONGEST_BAR * seconds / max(group.bars.values())
            colour = OTHERS if index else FIRST
            shapes += [
                text(MARGIN, y, engine),
                f'<rect x="{MARGIN + LABELS}" y="{y + 2}" width="{length:.1f}" height="17" fill="{colour}"/>',
                text(MARGIN + LABELS + length + 6, y, f"{figure(seconds)} s"),
            ]
    size = f'width="{WIDTH}" height="{y + LINE + MARGIN}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="{INK}">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
