"""The three wires for a server of one's own, with the gate and the writers that the repairer uses.

Each holds a call until it is complete and valid. `whole_calls=False` or `"short"` streams its
arguments instead, as `CALLSIFT_WHOLE_CALLS` does. Problems are left out.
"""
