"""The SQLite database: frames, their models, and what is known of each boot and its times."""

from pcanode.monitor.store.boot import Boot
from pcanode.monitor.store.database import open_store
from pcanode.monitor.store.queries import FOREVER, Dated, Store, Stream

__all__ = ["FOREVER", "Boot", "Dated", "Store", "Stream", "open_store"]
