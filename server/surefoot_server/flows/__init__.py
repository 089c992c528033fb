"""From a flow file to a checked, immutable `model.Flow`.

Other packages use the names below, and the modules `model`, `cron`, `durations`, `inputs`, `kinds`
and `limits`. The names are imported on first use: the compiler is slow to load, and a command that
only parses a duration does not need it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surefoot_server.flows.checks.links import check_links as check_links
    from surefoot_server.flows.compile.files import read_flow_file as read_flow_file
    from surefoot_server.flows.compile.files import read_with_subflows as read_with_subflows
    from surefoot_server.flows.compile.flow import examine_flow as examine_flow
    from surefoot_server.flows.compile.flow import flow_from_data as flow_from_data
    from surefoot_server.flows.compile.flow import load_flow as load_flow
    from surefoot_server.flows.compile.flow import read_flow as read_flow
    from surefoot_server.flows.compile.settings import allowed_settings as allowed_settings
    from surefoot_server.flows.describe.flow import flow_settings as flow_settings
    from surefoot_server.flows.describe.outline import Outline as Outline
    from surefoot_server.flows.describe.outline import outline as outline
    from surefoot_server.flows.schema.json_schema import flow_schema as flow_schema
    from surefoot_server.flows.source.documents import MAX_FLOW_BYTES as MAX_FLOW_BYTES
    from surefoot_server.flows.source.documents import read_document as read_document
else:
    _MODULES = {
        "check_links": "checks.links",
        "read_flow_file": "compile.files",
        "read_with_subflows": "compile.files",
        "allowed_settings": "compile.settings",
        "examine_flow": "compile.flow",
        "flow_from_data": "compile.flow",
        "load_flow": "compile.flow",
        "read_flow": "compile.flow",
        "flow_settings": "describe.flow",
        "Outline": "describe.outline",
        "outline": "describe.outline",
        "flow_schema": "schema.json_schema",
        "MAX_FLOW_BYTES": "source.documents",
        "read_document": "source.documents",
    }
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
