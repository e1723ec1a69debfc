"""Time contenders side by side on the same frames."""

import time
from collections import defaultdict

SETTLING_SECONDS = 0.1


def race(contenders, frames, rounds, seconds_a_turn=1.0):
    """Each contender's milliseconds and outcomes, by name. They take short turns, so that all meet the same load.

    A turn is one pass over the frames. A slow contender stops sooner, and goes on from there in the next round.
    """
    times, outcomes = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        for name, judge in contenders.items():
            time.sleep(SETTLING_SECONDS)  # The last contender's workers stop spinning.
            judge(frames[len(times[name]) % len(frames) - 1])
            end = time.perf_counter() + seconds_a_turn
            for _ in frames:
                frame = frames[len(times[name]) % len(frames)]
                start = time.perf_counter()
                outcome = judge(frame)
                stop = time.perf_counter()
                times[name].append((stop - start) * 1000)
                outcomes[name].append(outcome)
                if stop > end:
                    break
    return times, outcomes
