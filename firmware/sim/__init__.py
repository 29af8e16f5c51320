"""What stands in for sensors and a link when the node runs on a host."""
