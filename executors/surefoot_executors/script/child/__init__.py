"""The program of a script worker.

It runs in environments that hold nothing of Surefoot, and has to start fast. So it imports
`kit.values`, `surefoot.exact_json` and a little of the standard library, and all else when needed.
"""
