"""Turns samples, alarms and status into frames. docs/wire-format.md specifies them."""

from node.frames.writer import Writer, payload_limit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from node.block import Block
    from node.frames.batch import Batch
    from node.schema import Model


class Frames:
    """The last stage: each sample leaves in a coded or a plain frame, and on request exactly too.

    A frame holds at most `batch` samples and `max_frame` bytes. If the node is `recordable`, the
    encoder of exact frames is loaded at once, and a recording is part of the saved state.
    """

    STATE: tuple[str, ...] = ("data",)

    def __init__(
        self,
        model: Model,
        block: Block,
        batch: int = 32,
        max_frame: int | None = None,
        plain: bool = False,
        recordable: bool = False,
    ) -> None:
        self.block = block
        self.writer = Writer(model.MODEL_ID, payload_limit(block.channel_count, batch, max_frame))
        self.data: Batch
        if plain:
            from node.frames.plain import PlainBatch

            self.data = PlainBatch(self.writer, batch, block)
        else:
            from node.frames.coded import CodedBatch

            self.data = CodedBatch(self.writer, batch, block, model.CODING)
        self.batch, self.is_plain = self.data.limit, plain
        self._exact: Batch | None = None
        self._exact_remaining = 0
        # Encodes the block's rows from `start` up to `stop`, and sends each frame that fills.
        self.append: Callable[[int, int], object] = self.data.append
        if recordable:
            self._load_exact()
            self.STATE = ("data", "_exact", "_exact_remaining")

    def record(self, count: int) -> None:
        """Let the next `count` samples also leave exactly. 0 stops that."""
        self._load_exact()
        self._exact_remaining = count
        if self._exact and not count:
            self._exact.flush()

    def flush(self) -> None:
        """Send the samples that wait for their batch to fill."""
        self.data.flush()
        if self._exact:
            self._exact.flush()

    def show(self) -> None:
        """For a receiver that has just begun to listen."""
        self.data.show()

    def _load_exact(self) -> None:
        if not self._exact and 4 * self.block.channel_count <= self.writer.payload_limit:
            from node.frames.exact import ExactBatch

            self._exact = ExactBatch(self.writer, self.batch, self.block)
            self.append = self._append_and_record

    def _append_and_record(self, start: int, stop: int) -> None:
        self.data.append(start, stop)
        if self._exact_remaining and self._exact:
            count = min(stop - start, self._exact_remaining)
            self._exact.append(start, start + count)
            self.record(self._exact_remaining - count)
