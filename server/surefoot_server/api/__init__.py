"""The `Orchestrator` gRPC service. proto/surefoot/v1/orchestrator.proto documents every call.

A class here has a method for each of its calls, named as in the proto file. `endpoints` holds
each to its rule, and `routes` and `connect` serve them over gRPC and HTTP.
"""
