"""Flows as people write them: in mixed styles, with comments, anchors and odd spacing."""

import random

_BODIES = (
    ["transform: 3.10"],
    ["transform: 'it''s'   # Quoted."],
    ['http: {url: "https://example.com/?a=${{ PREVIOUS }}", method: GET}'],
    ["http:", "»url: https://example.com/  # Ours.", "»# Why these.", "»headers: *headers"],
    ["http:", "»<<: *call", "»method: PUT"],
    ["http: *call"],
    ["script: |  # Python.", "»def main():", "»    # Not YAML's.", "", "»    return 'nodes.s0'"],
    ["transform: >-", "»${{ [PREVIOUS]", "»    .length }}"],
    ["transform:", "»- a", "»- {b: 1}", "»- ${{ PREVIOUS }}"],
    ["transform: [", "»1,  # One.", "»2", "»]"],
)
_SETTINGS = (
    ["timeout: *limit"],
    ["retry: *again"],
    ["skip_if: PREVIOUS === 1  # Rare."],
    ["with:", "»a: ${{ PREVIOUS }}", "", "»b:"],
    ["stop_if: {when: result === 1, as: skipped}"],
    ["# A note between keys.", "risk:   low"],
)


def generated_flow(seed):
    pick = random.Random(seed)
    unit, dash = " " * pick.choice((2, 4)), " " * pick.choice((0, 2))
    ids = []

    def steps(depth, is_spaced):
        lines = []
        for _ in range(pick.randint(1, 3)):
            previous = f"nodes.{ids[-1]}.output" if ids else "1"
            if depth < 2 and pick.random() < 0.3:
                keys = ["scope:  # Together.", *steps(depth + 1, False)]
            else:
                settings = pick.sample(_SETTINGS, pick.randint(0, 2))
                keys = [*pick.choice(_BODIES), *(line for it in settings for line in it)]
                keys = [key.replace("»", unit).replace("PREVIOUS", previous) for key in keys]
            ids.append(f"s{len(ids)}")
            lines += [""] * (is_spaced and bool(lines))
            lines += [f"# About {ids[-1]}."] * (pick.random() < 0.4)
            if pick.random() < 0.15:
                lines.append(f"- {{id: {ids[-1]}, transform: 1}}  # Short.")
                continue
            lines += [f"- id: {ids[-1]}", *(key and f"  {key}" for key in keys)]
        return [line and dash + line for line in lines]

    lines = [
        *pick.choice(([], ["# The header.", ""], ["---"])),
        "name: generated",
        "vars:",
        f"{unit}limit: &limit 20s",
        f"{unit}also: *limit",
        f"{unit}again: &again {{extra_attempts: 1, delay: 2s}}",
        f"{unit}headers: &headers",
        f"{unit}{unit}accept: text/csv",
        f"{unit}call: &call",
        f"{unit}{unit}url: https://example.com/shared",
        f"{unit}{unit}method: GET",
        "steps:",
        *steps(0, pick.random() < 0.5),
        *pick.choice((["", "# The end.", ""], ["output: 1"], [""])),
    ]
    return pick.choice(("", "", "\ufeff")) + pick.choice(("\n", "\n", "\r\n")).join(lines)
