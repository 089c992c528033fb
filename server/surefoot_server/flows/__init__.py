"""From a flow file to a checked, immutable Flow. `reader` is the way in."""
