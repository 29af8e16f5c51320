"""Each sensor's verdict, as a function of what the store holds.

A `Follower` gives `Health` a node's stored frames and acknowledgements in turn, from a checkpoint
on. A `Judge` stores and tells what follows, and goes back to a checkpoint for whatever comes late.
A restart, a kill and a late model need nothing more. The `Docket` decides whose turn it is.
"""

from pcanode.monitor.judging.docket import Docket
from pcanode.monitor.judging.flags import flags_of
from pcanode.monitor.judging.follower import Follower, recall
from pcanode.monitor.judging.judge import Judge

__all__ = ["Docket", "Follower", "Judge", "flags_of", "recall"]
