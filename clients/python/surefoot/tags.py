"""What an executor's `--tag` and a step's `runs_on` may be."""

TAG_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
TAG_RULE = "a tag such as `gpu`: up to 64 letters, digits and `_.-`"
