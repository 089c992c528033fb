"""The steps that the benchmarks build Surefoot's flows from."""

Step = dict[str, object]


def increment(x: object) -> Step:
    return {"script": "def main(x):\n    return x + 1\n", "with": {"x": x}}


def chain(length: int) -> list[Step]:
    given = [0, *(f"${{{{ nodes.s{n}.output }}}}" for n in range(length - 1))]
    return named(*map(increment, given))


def order(url: str, amount: str) -> Step:
    """A POST as people write it: a secret, a computed body, conditions, a timeout and a retry."""
    headers = {"Authorization": "Bearer ${{ secrets.KEY }}", "Idempotency-Key": "${{ step.key }}"}
    body = {"cents": f"${{{{ {amount} * 100 }}}}"}
    return {
        "http": {"method": "POST", "url": url, "headers": headers, "json": body},
        "skip_if": f"{amount} < 0",
        "stop_if": "result.body.total === 0",
        "timeout": 30,
        "retry": {"delay": "1s"},
    }


def named(*steps: Step) -> list[Step]:
    return [{"id": f"s{n}", **step} for n, step in enumerate(steps)]
