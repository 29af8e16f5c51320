"""Gives a running node a new model, over any link that takes input.

`talks` has what is said, `exchange` repeats it until it is answered, `packing` makes the model
that travels, and `keys` signs it. The node's side is firmware/node/updates.
"""
