"""From the frames of many nodes to rows of the store, news, and a summary of each node."""

from pcanode.monitor.receiver.receiver import Receiver, open_receiver

__all__ = ["Receiver", "open_receiver"]
