"""For tests that run a case under conditions which `run` does not offer."""

from support.compiler import program
from support.paths import SUITE


def case(name):
    return program(SUITE / "cases" / name)
