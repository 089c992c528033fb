"""Calls to executors: finding them, sharing them out, and never losing track of an attempt.

`pool` is what the engine sees. proto/surefoot/v1/executor.proto is the contract.
"""
