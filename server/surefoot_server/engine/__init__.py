"""What a flow means. It knows no gRPC, SQL or wall clock: see `world`.

A run is a walk over its flow's tree. Every decision goes into a record before anything acts on it,
so a walk can be dropped at any await and begun again from the top. Waking from a long wait,
resuming, and recovering from a crash are all that one operation.

Start reading at `steps`.
"""
