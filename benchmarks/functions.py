"""Standard test functions with shifted optima: ten to report on, and ten to choose constants on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, pi, sin, sqrt


@dataclass(frozen=True)
class Problem:
    """`function` maps (..., dimensions) to (...), and its least value is 0, at the origin."""

    function: Callable[[np.ndarray], np.ndarray]
    dimensions: int
    width: float

    def optimum(self, seed: int) -> np.ndarray:
        """Where in the unit box the optimum lies: anywhere but the outer tenth of each side."""
        return np.random.default_rng([2014, self.dimensions, seed]).uniform(
            0.1, 0.9, self.dimensions
        )

    def regret(self, position: np.ndarray, optimum: np.ndarray) -> np.ndarray:
        return self.function((position - optimum) * self.width)


def index(z: np.ndarray) -> np.ndarray:
    return np.arange(1, z.shape[-1] + 1)


def griewank(z: np.ndarray) -> np.ndarray:
    return 1 + (z**2).sum(-1) / 4000 - cos(z / sqrt(index(z))).prod(-1)


def levy(z: np.ndarray) -> np.ndarray:
    w = 1 + z / 4
    head, last = w[..., :-1], w[..., -1]
    middle = ((head - 1) ** 2 * (1 + 10 * sin(pi * head + 1) ** 2)).sum(-1)
    return sin(pi * w[..., 0]) ** 2 + middle + (last - 1) ** 2 * (1 + sin(2 * pi * last) ** 2)


def rastrigin(z: np.ndarray) -> np.ndarray:
    return (z**2 + 10 - 10 * cos(2 * pi * z)).sum(-1)


def rosenbrock(z: np.ndarray) -> np.ndarray:
    x = z + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + z[..., :-1] ** 2).sum(-1)


def ackley(z: np.ndarray) -> np.ndarray:
    return 20 + np.e - 20 * exp(-0.2 * sqrt((z**2).mean(-1))) - exp(cos(2 * pi * z).mean(-1))


def styblinski_tang(z: np.ndarray) -> np.ndarray:
    x = z - 2.903534027771177
    return ((x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142).sum(-1)


def zakharov(z: np.ndarray) -> np.ndarray:
    weighted = (0.5 * index(z) * z).sum(-1)
    return (z**2).sum(-1) + weighted**2 + weighted**4


def dixon_price(z: np.ndarray) -> np.ndarray:
    i = index(z)
    x = z + 2.0 ** (2.0 ** (1 - i) - 1)
    return (x[..., 0] - 1) ** 2 + (i[1:] * (2 * x[..., 1:] ** 2 - x[..., :-1]) ** 2).sum(-1)


REPORTED = {
    "Griewank": Problem(griewank, 1, 1200),
    "Levy": Problem(levy, 2, 20),
    "Rastrigin": Problem(rastrigin, 3, 10.24),
    "Rosenbrock": Problem(rosenbrock, 4, 15),
    "Ackley": Problem(ackley, 5, 65.536),
    "Styblinski-Tang": Problem(styblinski_tang, 6, 10),
    "Zakharov": Problem(zakharov, 7, 15),
    "Schwefel 1.2": Problem(lambda z: (z.cumsum(-1) ** 2).sum(-1), 8, 200),
    "Dixon-Price": Problem(dixon_price, 9, 20),
    "Sphere": Problem(lambda z: (z**2).sum(-1), 10, 10.24),
}


def salomon(z: np.ndarray) -> np.ndarray:
    radius = sqrt((z**2).sum(-1))
    return 1 - cos(2 * pi * radius) + radius / 10


def schaffer(z: np.ndarray) -> np.ndarray:
    radius = np.hypot(z[..., :-1], z[..., 1:])
    return (sqrt(radius) * (1 + sin(50 * radius**0.2) ** 2)).mean(-1) ** 2


def bohachevsky(z: np.ndarray) -> np.ndarray:
    a, b = z[..., :-1], z[..., 1:]
    return (a**2 + 2 * b**2 + 0.7 - 0.3 * cos(3 * pi * a) - 0.4 * cos(4 * pi * b)).sum(-1)


def powell(z: np.ndarray) -> np.ndarray:
    a, b, c, d = (z[..., i::4] for i in range(4))
    return ((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4).sum(-1)


def camel(z: np.ndarray) -> np.ndarray:
    a, b = z[..., 0], z[..., 1]
    return 2 * a**2 - 1.05 * a**4 + a**6 / 6 + a * b + b**2


def happy_cat(z: np.ndarray) -> np.ndarray:
    squares, n = ((z - 1) ** 2).sum(-1), z.shape[-1]
    return np.abs(squares - n) ** 0.25 + (squares / 2 + (z - 1).sum(-1)) / n + 0.5


# The only functions on which constants are chosen.
TUNING = {
    "Salomon": Problem(salomon, 1, 200),
    "Three-hump camel": Problem(camel, 2, 10),
    "Schaffer 7": Problem(schaffer, 3, 200),
    "Powell": Problem(powell, 4, 9),
    "Alpine 1": Problem(lambda z: np.abs(z * sin(z) + z / 10).sum(-1), 5, 20),
    "Bohachevsky": Problem(bohachevsky, 6, 30),
    "Schwefel 2.21": Problem(lambda z: np.abs(z).max(-1), 7, 200),
    "Happy cat": Problem(happy_cat, 8, 40),
    "Different powers": Problem(lambda z: (np.abs(z) ** (index(z) + 1)).sum(-1), 9, 2),
    "Schwefel 2.22": Problem(lambda z: np.abs(z).sum(-1) + np.abs(z).prod(-1), 10, 20),
}
