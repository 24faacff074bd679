"""The evictions of each scenario, as an SVG."""

WIDTH, LEFT, SPAN, TOP, ROW, BAR = 860, 160, 380, 64, 40, 14
OURS, THEIRS, WASTED = "#1f6fb2", "#9aa3ad", "#d9541e"


def draw(pairs):
    height = TOP + ROW * len(pairs)
    parts = [_box(0, 0, WIDTH, "white", height), _text(12, 22, "Evictions in one run, each scenario on its own scale")]
    for index, (colour, words) in enumerate(((OURS, "evenkeel"), (THEIRS, "descheduler"), (WASTED, "wasted"))):
        parts += [_box(LEFT + 110 * index, 36, BAR, colour), _text(LEFT + 110 * index + 20, 47, words)]
    for index, (name, pair) in enumerate(pairs.items()):
        y, longest = TOP + ROW * index, max(result["evictions"] for result in pair if result)
        parts.append(_text(12, y + BAR + 5, name))
        for result, colour, top in zip(pair, (OURS, THEIRS), (y, y + BAR + 2), strict=True):
            if result:
                parts += _bar(result, colour, top, SPAN / max(longest, 1))
    frame = f'width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def _bar(result, colour, y, scale):
    whole, wasted = result["evictions"] * scale, result["wasted"] * scale
    harms = {"wasted": "wasted", "pending": "Pending", "outages": "down", "left": "left to mend"}
    words = [str(result["evictions"]), *(f"{result[key]} {what}" for key, what in harms.items() if result[key])]
    return [
        _box(LEFT, y, whole - wasted, colour),
        _box(LEFT + whole - wasted, y, wasted, WASTED),
        _text(LEFT + whole + 6, y + 11, " · ".join(words)),
    ]


def _box(x, y, width, colour, height=BAR):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _text(x, y, words):
    return f'<text x="{x:.0f}" y="{y}">{words}</text>'
