"""The node's detector, which docs/detector.md describes. Start with detector.py.

What runs for every sample is viper. What is rare is bytecode, which takes a tenth of the RAM,
and keeps its integers below 2^30 so that it does not allocate.
"""
