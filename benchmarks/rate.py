"""The highest rate at which a deployed node skips no sample, as its own status frames say.

python benchmarks/rate.py PORT [--highest HZ]

Deploy a node with the serial link first, and let its sensors be healthy. It keeps its block size,
and one that scans by DMA needs a --highest at which each input can still settle.
"""

import argparse

from pcanode import wire
from pcanode.deploy.session import Session, get_slot_directory

LOWEST_HZ, STEP_HZ = 400, 25


def count_overruns(session: Session, hertz: int) -> int:
    """In the 5 s between two status frames, after the start."""
    script = (
        f"sys.path.insert(0, {get_slot_directory(1 - session.spare_slot)!r})\n"
        f"import settings\nsettings.SCHEDULE['period_ns'] = {round(1e9 / hertz)}\n"
        "del settings\nimport main\nmain.main()"
    )
    splitter, counts = wire.Splitter(), []
    with session.launch(script) as port:
        while len(counts) < 3:
            frames = splitter.feed(port.read(4096))
            counts += [wire.read_status(f).overruns for f in frames if f.kind == wire.Kind.STATUS]
    return counts[2] - counts[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port")
    parser.add_argument("--highest", type=int, default=5000, metavar="HZ")
    args = parser.parse_args()
    kept, missed = LOWEST_HZ, args.highest
    with Session(args.port) as session:
        while missed - kept > STEP_HZ:
            hertz = (kept + missed) // 2 // STEP_HZ * STEP_HZ
            skipped = count_overruns(session, hertz)
            print(f"{hertz:,} Hz: {skipped:,} skipped", flush=True)
            kept, missed = (kept, hertz) if skipped else (hertz, missed)
    print(f"The highest rate is {kept:,} Hz")


if __name__ == "__main__":
    main()
