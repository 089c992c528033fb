"""A day of mending a flow from the command line, with no server."""

from subprocess import DEVNULL

CHARGE = {"id": "charge", "transform": {"id": "${{ inputs.n }}"}}


def test_failed_runs_are_tried_planned_and_resumed_on_fixed_code(shell):
    def version(expression):
        return shell.flow("order", CHARGE, {"id": "ship", "transform": f"${{{{ {expression} }}}}"})

    shell.run("publish", version("nodes.charge.output.no.such"))
    first, second = (
        shell.json("start", "order", f"--input=n={n}", "--wait", status=1)["id"] for n in "12"
    )
    (shell.folder / "made.test.yaml").write_text(shell.run("test", "--from-run", first).stdout)
    assert shell.json("test", "made.test.yaml")["passed"] == 1

    fixed = version("nodes.charge.output.id")
    assert shell.json("run", fixed, "--step=ship", "--with-run", second)["output"] == "2"
    shell.run("publish", fixed)
    planned = shell.run("resume", first, "--dry-run")
    assert planned.stdout == "Kept:\n  charge\nWould run:\n  ship\n"
    assert "newer version, v2" in planned.stderr
    mended = shell.json("resume", first, "--version=latest", '--set-output=charge={"id": 9}')
    assert (mended["version"], mended["output"]) == (2, 9)

    many = "resume", "--flow=order", "--status=failed", "--version=latest"
    assert "--yes" in shell.refusal(*many, stdin=DEVNULL)["hint"]
    batch = shell.json(*many, "--yes", "--rate=100/s")
    assert (batch["matched"], batch["done"], batch["refusals"]) == (1, 1, [])
    assert shell.json("show", second)["output"] == "2"
    assert shell.json("replay", second, "--version=latest")["version"] == 2
