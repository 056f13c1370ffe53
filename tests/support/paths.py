"""Where things are. GLEANER_BUILD names the build folder; CTest sets it."""

import os
import sys
from pathlib import Path

SUPPORT = Path(__file__).resolve().parent
SOURCE = SUPPORT.parents[1]
SUITE = Path(sys.argv[0]).resolve().parent  # of the script that is running
FIXTURES = SUITE / "fixtures"

BUILD = Path(os.environ.get("GLEANER_BUILD", SOURCE / "build")).resolve()
GLEANER = BUILD / "gleaner"
LIBRARY = BUILD / "libgleaner.so"
