"""Draws the ratios in a Markdown page's tables as SVG, with a panel for each heading.

python3 benches/plot.py < docs/performance.md > docs/performance.svg
"""

import math
import sys
from collections.abc import Iterable, Iterator
from html import escape

Rows = list[tuple[str, str]]

WIDTH, LINE, TOP = 470, 17, 58
# Where in a panel the ratio 1 stands, and how far a factor of two takes a bar.
LEVEL, OCTAVE = 275, 32
TICKS = {"⅛": -3, "¼": -2, "½": -1, "1": 0, "2": 1, "4": 2, "8": 3, "16": 4}
FASTER, SLOWER = "#0072b2", "#d55e00"


def ratios(head: list[str], cells: list[str]) -> Iterator[tuple[str, str]]:
    """A row's name and ratio, for each series that it has one in."""
    name = cells[0] if head[0] == "Pattern" else f"{head[0].lower()}-{cells[0]}"
    series = ""
    for title, cell in zip(head, cells):
        if title.startswith("Weft"):
            series = title.removeprefix("Weft").replace("`", "")
        elif title == "Ratio" and cell != "-":
            yield name + series, cell


def read(page: Iterable[str]) -> dict[str, Rows]:
    panels: dict[str, Rows] = {}
    heading = ""
    head: list[str] = []
    for line in page:
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if line.startswith("#"):
            heading = line.strip("# \n")
        if not line.startswith("|"):
            head = []
        elif not head:
            head = cells
        elif not line.startswith("|-"):
            for row in ratios(head, cells):
                panels.setdefault(heading, []).append(row)
    return panels


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def panel(heading: str, rows: Rows) -> Iterator[str]:
    yield text(12, 14, heading, ' font-size="14" font-weight="bold"')
    for label, tick in TICKS.items():
        x, colour = LEVEL + tick * OCTAVE, "#ddd" if tick else "#333"
        yield text(x, 32, label, ' text-anchor="middle" fill="#555"')
        yield f'<path d="M{x} 37v{len(rows) * LINE + 4}" stroke="{colour}"/>'
    for index, (name, ratio) in enumerate(rows):
        y, octaves = 41 + index * LINE, math.log2(float(ratio))
        shown = min(max(octaves, min(TICKS.values())), max(TICKS.values()))
        # A bar that leaves the scale ends in a point.
        end = "v12" if shown == octaves else f"l{math.copysign(7, shown):.0f} 6l{-math.copysign(7, shown):.0f} 6"
        colour = FASTER if octaves >= 0 else SLOWER
        yield text(12, y + 10, name)
        yield f'<path d="M{LEVEL} {y}h{shown * OCTAVE:.1f}{end}H{LEVEL}z" fill="{colour}"/>'
        yield text(WIDTH - 12, y + 10, ratio, f' text-anchor="end" fill="{colour}"')


def draw(panels: dict[str, Rows]) -> Iterator[str]:
    """Fills two columns, each panel going under the shorter."""
    heights, body = [TOP, TOP], []
    for heading, rows in panels.items():
        column = heights.index(min(heights))
        body += [f'<g transform="translate({column * WIDTH} {heights[column]})">', *panel(heading, rows), "</g>"]
        heights[column] += len(rows) * LINE + 60
    size = f'width="{2 * WIDTH}" height="{max(heights)}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    yield f'<rect {size} fill="white"/>'
    yield text(12, 24, "The fastest peer's time over Weft's", ' font-size="17" font-weight="bold"')
    yield text(12, 43, "To the right of 1 Weft is faster. All GPU rows are from one GPU, under MPS unless they say otherwise.", ' fill="#555"')
    yield from body
    yield "</svg>"


if __name__ == "__main__":
    found = read(sys.stdin)
    if not found:
        sys.exit("the input has no table with a column named Ratio")
    print("\n".join(draw(found)))
