"""Programs that the host runs on a board through mpremote. They are no part of a deployed node."""
