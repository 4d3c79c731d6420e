"""An async actor should survive having its results awaited in the driver."""

import asyncio

import ray


@ray.remote
class Kettle:
    async def boil(self) -> str:
        await asyncio.sleep(0.2)
        return "hot"


async def make_tea() -> None:
    kettle = Kettle.remote()
    assert await asyncio.gather(*(kettle.boil.remote() for _ in range(4))) == ["hot"] * 4


ray.init(num_cpus=1, include_dashboard=False)
asyncio.run(make_tea())
