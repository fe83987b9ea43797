"""Ways to damage files, and to tell a clear refusal from an accident."""

import json
import os
import random
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest

# A deeper check asks for more than the usual 250 examples; all fuzzing grows in proportion.
DEPTH = int(os.environ.get("EIGENSEG_EXAMPLES", 250)) / 250
VALUES = [None, True, -1, 0, 1e-300, 70_000, 1e300, 10**400, float("nan"), "x"]
VALUES += [[], [[]], {}, [0] * 999]
_SPARE_MEMORY = 2**31


def places(node, path=()):
    """Yield the path of each entry. Of a list, only the first entry and any dicts count."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            if isinstance(node, dict) or not key or isinstance(node[key], dict):
                yield (*path, key)
                yield from places(node[key], (*path, key))


def with_damaged_entries(document, paths=None):
    """Yield each change, and the JSON that results from it."""
    text = json.dumps(document)
    for *path, last in places(document) if paths is None else paths:
        holder = copy = json.loads(text)
        for key in path:
            holder = holder[key]
        # Encoding a long document anew for each value would take most of the time.
        holder[last] = "<damage>"
        template = json.dumps(copy)
        for value in VALUES:
            yield (*path, last, value), template.replace('"<damage>"', json.dumps(value))
        del holder[last]
        yield (*path, last, "deleted"), json.dumps(copy)


def with_damaged_bytes(content, count):
    """Yield each change, and the content with a byte changed, some lost, or its end cut off."""
    rng = random.Random(0)
    for _ in range(round(count * DEPTH)):
        # Headers come first or last, and hold the sizes and offsets.
        at = int(len(content) * rng.random() ** 2) * rng.choice([1, 1, -1]) % len(content)
        new, lost = rng.choice([0, 255, rng.randrange(256)]), rng.choice([1, 1, 1, 1, 9, 10**9])
        yield (at, new, lost), content[:at] + bytes([new]) + content[at + lost :]


def is_ours(error):
    """Tell whether a ValueError has one of our own messages, and not a library's."""
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return "napari_eigenseg" in Path(origin.filename).parts and origin.line.startswith("raise")


@contextmanager
def refusal_allowed(outcomes, change):
    """Count what worked and what was refused, and raise any other error."""
    try:
        yield
        outcomes["worked"] += 1
    except Exception as error:
        if not isinstance(error, ValueError) or not is_ours(error):
            error.add_note(f"After the change {change!r:.200}")
            raise
        outcomes["refused"] += 1


@contextmanager
def capped_memory():
    """Make a wild size fail at once, and not fill the machine."""
    if sys.platform != "linux":
        pytest.skip("It caps the address space.")
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_MEMORY, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
