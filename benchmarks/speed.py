"""The speed targets, then the time of each feature through each interface.

    python -m benchmarks.speed [FOLDER] [--only PATTERN] [--all]

FOLDER holds transcripts for the first three rows. Without one, a generated workload is used. Figures are elapsed time
and, but for the mean, medians. The S3 rows run when RESULTSTORE_TEST_S3 names a server, as for the tests.
"""

import argparse
import os
import re

from . import interfaces, tables, targets, workload
from .peers import silence


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=workload.transcripts)
    parser.add_argument("--only", default="", help='a regex for the rows to run; "targets" and "interfaces" are tables')
    parser.add_argument("--all", action="store_true", help="time every transcript, not a sample of all lengths")
    options = parser.parse_args()
    try:
        only = re.compile(options.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only is not a regex: {error}")

    def wanted_in(table):
        return lambda row: options.only == table or only.search(row)

    silence()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package starts from bytecode, so ours must too
    shown = tables.show("Targets", targets.rows(wanted_in("targets"), options.folder, options.all))
    shown += tables.show("Interfaces", interfaces.rows(wanted_in("interfaces")))
    if not shown:
        parser.error(f"no row matches {options.only}")


if __name__ == "__main__":
    main()
