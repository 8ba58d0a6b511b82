"""A long storm of kill -9. Run it as `make soak`; the exit status is 1 if anything was lost."""

import argparse
import random
import sys
import time

from faults.rig import Rig
from faults.storm import Storm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    args = parser.parse_args()
    began = time.monotonic()

    def report(done):
        if done % 50 == 0:
            print(f"{done:,} kills, {time.monotonic() - began:.0f} s", flush=True)

    print(f"seed {args.seed}", flush=True)
    with Rig().entered() as rig:
        storm = Storm(rig, args.seed)
        storm.rage(args.kills, report)
        breaches, counts = storm.settle()
    for title, tally in (("kills", storm.kills), ("messages", counts)):
        print(f"{title}: {', '.join(f'{name} {n:,}' for name, n in sorted(tally.items()))}")
    print(*breaches[:20], sep="\n", end="\n" if breaches else "")
    print(f"{len(breaches):,} breaches in {time.monotonic() - began:.0f} s")
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
