"""Times the work of a wake from deep sleep. Run it before any of the node is imported."""

from time import ticks_diff, ticks_us


def time_wakes(is_bundled: bool) -> tuple[int, int]:
    """Return the us of the short path, without its scan, and those that the pipeline adds."""
    start = ticks_us()
    if is_bundled:
        __import__("bundle")
    import settings

    import main
    from node.supervisor import supervise
    from node.wake import SampleBuffer

    supervise(lambda *_: None)
    buffer = SampleBuffer(len(settings.CHANNELS), settings.SCHEDULE["period_ns"])
    buffer.unpack(buffer.pack())
    source = settings.create_source()
    source.start()
    setattr(source, "scan", len)  # noqa: B010
    buffer.add_sample(source)
    short_end = ticks_us()

    node = main.Node()
    from node.deep_sleep import load_snapshot, save_snapshot

    stages: list[object] = [node.pipeline, node.pipeline.alarm_store, node.schedule, node.link]
    load_snapshot(stages, 0, save_snapshot(stages, 0))
    end = ticks_us()
    node.link.close()
    return ticks_diff(short_end, start), ticks_diff(end, short_end)
