"""Measure batches: their time, what normalization gains, and how well flags find failures.

    python benchmarks/batch.py time [--images 60] [--side 2048] [--against OTHER/src]
    python benchmarks/batch.py transfer --data FOLDER [--learned]
    python benchmarks/batch.py flags --data FOLDER [--unaided] [--rounds 4]
    python benchmarks/batch.py mixed --data FOLDER

`time` runs the commands from start to exit, in turns with those of any other source trees.
docs/data.md lists the images of the other tasks.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from time import perf_counter

import numpy as np
import tifffile
from common import micrograph
from scoring.cases import SETS, Case, read_cases
from scoring.measures import matched_iou, named_iou

from napari_eigenseg import fit

BAD, GOOD = 0.25, 0.05  # how far an image scores under its set's best


def run_command(tree: str | None, *arguments: object) -> tuple[float, float]:
    """Return the wall and CPU seconds of `eigenseg`, from start to exit."""
    command = [sys.executable, "-c", "from napari_eigenseg.cli import app; app()"]
    variables = os.environ | ({"PYTHONPATH": tree} if tree else {})
    start, before = perf_counter(), os.times()
    subprocess.run([*command, *map(str, arguments)], env=variables, check=True, stdout=DEVNULL)
    after = os.times()
    return perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def time_batch(count: int, side: int, trees: list[str | None], rounds: int) -> None:
    """Run the trees in turns, after a short batch in which each compiles."""
    image, times = micrograph(side), {}
    with tempfile.TemporaryDirectory() as folder:
        (images := Path(folder, "images")).mkdir()
        fitted, applied = Path(folder, "fitted"), Path(folder, "applied")
        for number in range(count):
            tifffile.imwrite(images / f"{number}.tif", np.roll(image, 7 * number, axis=0))
        for tree in trees:
            run_command(tree, "segment", *sorted(images.iterdir())[:2], "-k", 3, "-o", fitted)
            shutil.rmtree(fitted)
        for tree in trees * rounds:
            for command, *arguments in (
                ("segment", images, "-k", 3, "-o", fitted),
                ("apply", fitted / "model.json", images, "-o", applied),
            ):
                seconds = run_command(tree, command, *arguments)
                times.setdefault(command, {}).setdefault(tree, []).append(seconds)
            shutil.rmtree(fitted)
            shutil.rmtree(applied)
    for command, by_tree in times.items():
        medians = {tree: np.median(runs, axis=0) for tree, runs in by_tree.items()}
        for tree, (wall, cpu) in medians.items():
            ratio = f"; {medians[trees[0]][0] / wall:.2f} times as fast" if tree != trees[0] else ""
            print(f"{command:8}{tree or 'this version'}: {wall:.2f} s, {cpu:.2f} s of CPU{ratio}")


def splits(data: Path, rounds: int) -> Iterator[tuple[str, list[Case], list[Case]]]:
    """Yield three images and the rest: the first, middle and last, and then others at random."""
    for name in SETS["transfer"]:
        if len(found := list(read_cases(data / name))) >= 5:
            rng = np.random.default_rng(0)
            drawn = [frozenset(rng.choice(len(found), 3, replace=False)) for _ in range(rounds - 1)]
            first = frozenset({0, len(found) // 2, len(found) - 1})
            for chosen in dict.fromkeys([first, *drawn]):
                rest = [case for number, case in enumerate(found) if number not in chosen]
                yield name, [found[number] for number in sorted(chosen)], rest


def teach(cases: list[Case], **settings: str | None):
    scribbles = [case.dabs(10) for case in cases]
    return fit([case.image for case in cases], axes=cases[0].axes, scribbles=scribbles, **settings)


def compare_modes(data: Path, modes: list[str], features: str | None) -> None:
    print(f"{'':22}", *modes)
    rows = []
    for name, taught, rest in splits(data, 1):
        models = (teach(taught, normalize=mode, features=features) for mode in modes)
        rows.append([np.mean([named_iou(c, m.predict(c.image)) for c in rest]) for m in models])
        print(f"{name:22}", np.round(rows[-1], 3), flush=True)
    print(f"{'mean':22}", np.mean(rows, axis=0).round(3))


def rate_flags(data: Path, rounds: int, unaided: bool) -> None:
    outcomes: dict[str, list[tuple[float, bool]]] = {}
    for name, taught, rest in splits(data, rounds):
        k, score = max(case.k for case in taught), matched_iou if unaided else named_iou
        model = fit([c.image for c in taught], k, axes=taught[0].axes) if unaided else teach(taught)
        results = ((case, model.apply(case.image)) for case in rest)
        scored = [(score(case, result.labels), bool(result.flags)) for case, result in results]
        outcomes.setdefault(name, []).extend((max(scored)[0] - s, flag) for s, flag in scored)
    outcomes["all"] = [pair for pairs in outcomes.values() for pair in pairs]
    for name, pairs in outcomes.items():
        bad = [flag for gap, flag in pairs if gap >= BAD]
        good = [flag for gap, flag in pairs if gap <= GOOD]
        print(f"{name:22} flagged {sum(bad)} of {len(bad)} bad, {sum(good)} of {len(good)} good")


def fit_mixed(data: Path) -> None:
    for name in ("nuclei_dsb2018", "sem_superalloy"):
        cases = list(read_cases(data / name))
        for mode in ("none", "auto"):
            model = fit([case.image for case in cases], 2, normalize=mode)
            pairs = [(model.predict(case.image), case.classes == 2) for case in cases]
            ious = [[((a == n) & b).sum() / ((a == n) | b).sum() for a, b in pairs] for n in (1, 2)]
            print(f"{name}, {mode}: foreground IoU {np.mean(ious, axis=1).max():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["time", "transfer", "flags", "mixed"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--images", type=int, default=60)
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--against", nargs="+", default=[])
    parser.add_argument("--modes", nargs="+", default=["none", "background", "image", "auto"])
    parser.add_argument("--learned", action="store_true")
    parser.add_argument("--unaided", action="store_true")
    args = parser.parse_args()
    if args.task == "time":
        time_batch(args.images, args.side, [*args.against, None], args.rounds or 1)
    elif args.data is None:
        parser.error(f"{args.task} needs --data")
    elif args.task == "transfer":
        compare_modes(args.data, args.modes, "learned" if args.learned else None)
    elif args.task == "flags":
        rate_flags(args.data, args.rounds or 4, args.unaided)
    else:
        fit_mixed(args.data)


if __name__ == "__main__":
    main()
