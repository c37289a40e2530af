"""Feeds the parsers mutated samples, or ever longer repeats, under a cap on time and memory.

The caps need Linux or macOS. A fault is printed with a short input that causes it.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.fuzz_hosts import HOST_TARGETS
from benchmarks.fuzz_inputs import Target, mutants, repeats
from benchmarks.fuzz_texts import TEXT_TARGETS
from memclaw.core.errors import MemclawError

TARGETS = TEXT_TARGETS | HOST_TARGETS
MAX_MEMORY_BYTES = 2**30
# Of CPU time, for each input and for each of its characters.
MAX_SECONDS, MAX_SECONDS_PER_CHAR = 1.0, 30e-6
# In characters. The larger go to inputs whose time grows fast, and to one in so many others.
SIZES = {100: 1, 1000: 1, 10_000: 1, 100_000: 50, 1_000_000: 1000}
# Ten times the text may take this many times as long. Shorter times are noise.
MAX_GROWTH, _SUSPECT_GROWTH, _MEASURABLE_SECONDS = 30, 14, 0.25
_MAX_SHRINKING_STEPS = 400


class OutOfTime(BaseException):
    """No handler in the product may take it for bad input."""


def run(target: Target, text: str) -> None:
    """A clear refusal is no fault."""
    with suppress(MemclawError):
        target.check(text)


def _fault(target: Target, text: str) -> str:
    """The kind of error and its place, or nothing."""
    if sys.platform == "win32":
        raise SystemExit("The caps need Linux or macOS.")
    try:
        signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS + MAX_SECONDS_PER_CHAR * len(text))
        try:
            run(target, text)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, OutOfTime) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [one for one in frames if Path(one.filename).parts[-2:] != ("benchmarks", "fuzz.py")]
        ours = [one for one in ours if "memclaw" in Path(one.filename).parts] or ours or frames
        place = "/".join(Path(ours[-1].filename).parts[-2:])
        return f"{type(error).__name__} at {place}:{ours[-1].lineno}"
    return ""


def _timed(target: Target, text: str) -> tuple[str, float]:
    started = time.process_time()
    return _fault(target, text), time.process_time() - started


def _shrunk(target: Target, text: str, fault: str) -> str:
    size, at = len(text) // 2, 0
    for _ in range(0 if fault.startswith("OutOfTime") else _MAX_SHRINKING_STEPS):
        if at >= len(text):
            size, at = size // 2, 0
        if not size:
            break
        if _fault(target, shorter := text[:at] + text[at + size :]) == fault:
            text = shorter
        else:
            at += size
    return text


def _try_mutants(target: Target, chance: random.Random, seen: set[str]) -> Iterator[str]:
    """A finding, or nothing, for each input."""
    for text in mutants(target, chance):
        if (fault := _fault(target, text)) and fault not in seen:
            seen.add(fault)
            yield f"{fault}: {json.dumps(_shrunk(target, text, fault))[:1000]}"
        else:
            yield ""


def _try_repeats(target: Target, chance: random.Random, seen: set[str]) -> Iterator[str]:
    for number, (before, unit, after) in enumerate(repeats(target, chance), 1):
        times: list[float] = []
        for size, sample in SIZES.items():
            if number % sample and times[-1] < _SUSPECT_GROWTH * times[-2]:
                break
            text = before + unit * (size // len(unit) + 1) + after
            most = max(_MEASURABLE_SECONDS, MAX_GROWTH * times[-1]) if times else math.inf
            fault, seconds = _timed(target, text)
            # A busy machine stretches even CPU time, so a slow run is repeated.
            if not fault and seconds > most and (seconds := _timed(target, text)[1]) > most:
                fault = f"superlinear in {unit!r}"
            times.append(seconds)
            if fault:
                break
        if fault and fault not in seen:
            seen.add(fault)
            spent = ", ".join(f"{seconds:.3f} s" for seconds in times)
            yield f"{fault} ({spent}): {before[-60:]!r} + {unit[:60]!r} * n + {after[:30]!r}"
        else:
            yield ""


def _set_caps() -> None:
    def stop(*_: Any) -> None:
        raise OutOfTime

    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGPROF, stop)
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=10, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--growth", action="store_true", help="look for superlinear time")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target {min(unknown)}; use {', '.join(TARGETS)}")
    _set_caps()
    faults = 0
    for name in options.targets or TARGETS:
        target, count = TARGETS[name], 0
        # Imports and first compilations are not an input's cost.
        for text in target.samples():
            run(target, text)
        attempts = _try_repeats if options.growth else _try_mutants
        end = time.monotonic() + options.seconds
        for finding in attempts(target, random.Random(options.seed), set()):
            count += 1
            if finding:
                faults += 1
                print(f"  {name}: {finding}", flush=True)
            if time.monotonic() > end:
                break
        print(f"{name}: {count} inputs", flush=True)
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
