#!/usr/bin/env python3
"""Prints the coefficients of the polynomials in src/llvm/math.c, highest power first. It needs NumPy."""

import math
from collections.abc import Callable

import numpy as np

Function = Callable[[float], float]


def fit(name: str, low: float, high: float, terms: int, target: Function, weight: Function) -> None:
    """Minimises the largest weighted error, by Lawson's reweighted least squares."""
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    weights = np.array([weight(x) for x in points])
    basis = np.vander(points, terms) * weights[:, None]
    wanted = np.array([target(x) for x in points]) * weights
    emphasis = np.ones_like(points)
    for _ in range(300):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        errors = np.abs(basis @ coefficients - wanted)
        emphasis *= errors / (emphasis @ errors)
    print(f"{name} = {{{', '.join(f'{c:.9g}' for c in coefficients)}}}; // error {errors.max():.1e}")


def main() -> None:
    half = math.log(2) / 2
    fit("exp_terms", -half, half, 5, lambda r: (math.expm1(r) - r) / r**2, lambda r: r**2 / abs(math.expm1(r)))
    fit("log_terms", -1 / 3, 1 / 3, 9, lambda f: (math.log1p(f) - f) / f**2, lambda f: f**2 / abs(math.log1p(f)))
    fit("sin_terms", 0, 1.6**2, 4, lambda s: (math.sin(s**0.5) / s**0.5 - 1) / s, lambda s: s**1.5 / math.sin(s**0.5))
    fit("erf_terms", 0, 4, 9, lambda x: math.log(math.erfc(x)) / x + 1, lambda x: x * math.erfc(x) / math.erf(x))


if __name__ == "__main__":
    main()
