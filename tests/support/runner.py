"""What the scripts named `run` share."""

import argparse
import sys
from pathlib import Path

from support import collector, process


def parser(description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def library(text: str) -> Path:
    """The type of --preload."""
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"no such library: {text}")
    return Path(text).resolve()


def skip(why: str) -> None:
    print(why)
    sys.exit(process.SKIPPED)


def require_barrier(options: str) -> None:
    if not collector.kernel_offers(barrier := collector.option(options, "barrier")):
        skip(f"this system does not offer barrier={barrier}")
