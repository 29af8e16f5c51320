"""How a node gets its first model and keeps it current. docs/learning.md has the rules.

`blank` is what a node runs until then. `review` reads a node's `history` and says what to do next,
for the monitor and for `simulate --refit` alike; `refits` makes the models that it proposes.
"""
