"""The chart in docs/contributing/performance.md."""

from collections.abc import Mapping

_LABELS, _BARS, _ROW = 210, 400, 28  # pixels


def bars(ours: Mapping[str, float], others: Mapping[str, float]) -> str:
    """Shortest first, on a linear scale. Ours are in colour."""
    seconds = {**ours, **others}
    longest = max(seconds.values())
    width, height = _LABELS + _BARS + 80, _ROW * len(seconds) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"',
        f' font-size="13" fill="#1f2328"><rect width="{width}" height="{height}" fill="#fff"/>\n',
        '<text x="12" y="24" font-weight="bold">133 checks, 137 dirty paths, one of them edited: median time</text>\n',
    ]
    for row, (name, time) in enumerate(sorted(seconds.items(), key=lambda item: item[1])):
        y, length = 40 + row * _ROW, max(1, round(_BARS * time / longest))
        colour = "#0969da" if name in ours else "#afb8c1"
        parts.append(
            f'<text x="{_LABELS - 10}" y="{y + 14}" text-anchor="end">{name}</text>'
            f'<rect x="{_LABELS}" y="{y}" width="{length}" height="19" fill="{colour}"/>'
            f'<text x="{_LABELS + length + 8}" y="{y + 14}">{time * 1e3:.0f} ms</text>\n'
        )
    return "".join(parts) + "</svg>\n"
