"""The clients' methods, each as a request and a way to read the answer. Nothing here sends.

A method that is added to a group is a method of both clients: `surefoot.rpc` says how.
"""

from surefoot.calls.access import AccessCalls
from surefoot.calls.flows import FlowCalls
from surefoot.calls.reading import ReadingCalls
from surefoot.calls.repair import RepairCalls
from surefoot.calls.running import RunningCalls
from surefoot.calls.status import StatusCalls


class Calls(FlowCalls, RunningCalls, ReadingCalls, RepairCalls, AccessCalls, StatusCalls):
    pass
