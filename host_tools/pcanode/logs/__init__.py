"""Users' logs as readings with ordered, unique times.

`files` reduces each file to a `source` of cells, and a `table` gives its columns names, `roles`,
`numbers` and a `clock`. `loading` puts the rows on the time `axis`, after a `pivot` if sensors
share a column. `opening` makes a `Log` of the channels that `selection` picks.
"""

from pcanode.logs.axis import RowStatus, Samples, find_gaps
from pcanode.logs.log import Log
from pcanode.logs.opening import open_log
from pcanode.logs.source_rows import SourceRows

__all__ = ["Log", "RowStatus", "Samples", "SourceRows", "find_gaps", "open_log"]
