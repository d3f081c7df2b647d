"""How often the check for codes of no answer refuses honest values, and how often it finds a code.

Usage: python -m benchmarks.missing_codes
"""

from collections.abc import Callable

import numpy as np

from alignbase.ingest.missing_codes import find_codes

Draw = Callable[[np.random.Generator, int], np.ndarray]
SIZES = (20, 66, 400)
N_SETS = 1000


def normal_from_minus_one(spread: float) -> Draw:
    def draw(random: np.random.Generator, size: int) -> np.ndarray:
        values = random.normal(0, spread, size).round()
        return values - values.min() - 1

    return draw


def with_code(scale: Draw, code: float, share: float = 0) -> Draw:
    """Put the code in place of a `share` of the values, and of at least one."""

    def draw(random: np.random.Generator, size: int) -> np.ndarray:
        values = scale(random, size).astype(float)
        values[: max(1, round(share * size))] = code
        return values

    return draw


def even(low: int, high: int) -> Draw:
    return lambda random, size: random.integers(low, high + 1, size)


def bell(low: int, high: int) -> Draw:
    return lambda random, size: low + random.binomial(high - low, random.beta(3, 3, size))


HONEST: dict[str, Draw] = {
    **{f"Poisson, mean {mean}": lambda r, n, mean=mean: r.poisson(mean, n) for mean in (1, 2, 3, 4)},
    **{f"geometric, p = {p}": lambda r, n, p=p: r.geometric(p, n) for p in (0.3, 0.4, 0.5, 0.6, 0.7)},
    "negative binomial": lambda random, size: random.negative_binomial(2, 0.5, size),
    "log-normal": lambda random, size: random.lognormal(0.5, 0.6, size).round(),
    "Pareto": lambda random, size: random.pareto(1, size).round(),
    **{f"normal from -1, SD {spread}": normal_from_minus_one(spread) for spread in (1, 2, 5, 20)},
}
SCALES: dict[str, tuple[Draw, tuple[int, ...]]] = {
    "even 1 to 7": (even(1, 7), (-99, -9, -1, 9, 99, 999)),
    "bell 1 to 7": (bell(1, 7), (-99, -1, 9)),
    "even 1 to 5": (even(1, 5), (9,)),
    "even 0 to 10": (even(0, 10), (-1,)),
    "bell 0 to 10": (bell(0, 10), (-1,)),
    "even 0 to 100": (even(0, 100), (-1,)),
    "bell 0 to 100": (bell(0, 100), (-1,)),
}


def refused(draw: Draw, size: int, n_sets: int = N_SETS) -> float:
    """Return the share of the sets in which the check finds a code."""
    random = np.random.default_rng(0)
    sets = (np.unique(draw(random, size).astype(float), return_counts=True) for _ in range(n_sets))
    return float(np.mean([find_codes(*counted).any() for counted in sets]))


def main() -> None:
    print(f"Sets refused, of {N_SETS:,}, at {SIZES} values")
    for name, draw in HONEST.items():
        print(f"{name:32}", *(f"{refused(draw, size):6.1%}" for size in SIZES))
    print("With one code, then with 5% of codes")
    for name, (scale, codes) in SCALES.items():
        for code in codes:
            draws = (with_code(scale, code), with_code(scale, code, 0.05))
            print(f"{f'{code} in {name}':32}", *(f"{refused(x, size):6.1%}" for x in draws for size in SIZES))


if __name__ == "__main__":
    main()
