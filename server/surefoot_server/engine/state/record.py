"""The base of all that is stored."""

import msgspec


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A field that this version does not know means newer data, which must not be overwritten.

    Text in a record has to be valid Unicode, so users' text passes `data.printable` first.
    """
