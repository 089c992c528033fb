import asyncio


async def eventually(look, within=60):
    """Looks until the answer is true, for a state that announces itself by no event."""
    async with asyncio.timeout(within):
        while not (found := await answer if asyncio.iscoroutine(answer := look()) else answer):
            await asyncio.sleep(0.01)
    return found
