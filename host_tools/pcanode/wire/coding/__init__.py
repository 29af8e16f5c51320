"""The coded mode on the host: its scheme, its decoder, and how a scheme is fitted to a log."""
