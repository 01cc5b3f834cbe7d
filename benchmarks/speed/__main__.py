"""python -m benchmarks.speed [NAME]... [--only small|large]

Inputs are generated, at a usual size and at ten times that. Run it on an idle machine.
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.speed.timing import Bench

NAMES = (
    *("reading", "detectors", "svm", "training", "search", "audit"),
    *("interfaces", "commands", "tracking", "predicting"),
)
ON_REQUEST = ("memory", "device", "winograd", "busy", "launching", "trials")
SCALES = {"small": 1, "large": 10}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(NAMES + ON_REQUEST))
    parser.add_argument("--only", choices=SCALES)
    for option, meaning in {
        "--stills": "a set of stills with subjects, such as JAFFE, for svm's small size",
        "--portraits": "folders of square portraits, such as the London set, for detectors",
        "--video": "a video with one face, for predicting",
        "--photo": "a photo with one face, for predicting",
        "--fer2013": "fer2013.csv, which may be compressed, for device's accuracies",
        "--yunet": "YuNet's weights",
        "--fer-python": "the Python of an environment with the fer package",
    }.items():
        parser.add_argument(option, type=lambda text: Path(text).absolute(), help=meaning)
    options = parser.parse_args()
    if unknown := set(options.names) - {*NAMES, *ON_REQUEST}:
        parser.error(f"there is no benchmark {unknown.pop()}")

    print("| What | facefold | Baseline | Its figure | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    home = Path.cwd()
    for name in options.names or NAMES:
        module = import_module(f"benchmarks.speed.{name}")
        for scale in [SCALES[options.only]] if options.only else SCALES.values():
            with tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)  # No cache or database outlives a benchmark.
                try:
                    module.run(Bench(scale, options))
                finally:
                    os.chdir(home)


if __name__ == "__main__":
    main()
