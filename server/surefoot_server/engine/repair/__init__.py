"""A resume that changes something: another version, a step run again, or a given output.

`layout` finds steps by path, `plan` decides from the records what is to change, `forecast` says
what the next walk will then do, and `edits` makes the changes.
"""

from surefoot_server.engine.repair.edits import apply_plan
from surefoot_server.engine.repair.layout import Layout
from surefoot_server.engine.repair.plan import Plan, make_plan

__all__ = ["Layout", "Plan", "apply_plan", "make_plan"]
