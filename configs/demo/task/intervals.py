"""Half-open intervals of integers."""

Interval = tuple[int, int]


def merge(intervals: list[Interval]) -> list[Interval]:
    """The fewest intervals that cover the same points, in order."""
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if start > end:
            raise ValueError(f"{start} is after {end}")
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif start < end:
            merged.append((start, end))
    return merged
