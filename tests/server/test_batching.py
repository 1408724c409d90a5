import asyncio

from topiclink.server.batching import RequestBatcher


def test_queued_items_share_a_call_and_an_error_affects_only_its_handler():
    batches = []

    def double_items(items):
        batches.append(items)
        return [2 * item for item in items]

    def raise_error(items):
        raise ValueError("no")

    async def submit_items():
        batcher = RequestBatcher()
        submissions = (double_items, 1), (raise_error, 2), (double_items, 3)
        results = await asyncio.gather(
            *(batcher.submit_item(handler, item) for handler, item in submissions), return_exceptions=True
        )
        return *results, await batcher.submit_item(double_items, 4)

    first, error, third, fourth = asyncio.run(submit_items())
    assert (first, str(error), third, fourth, batches) == (2, "no", 6, 8, [[1, 3], [4]])


def test_batch_waits_for_the_clients_of_the_previous_batch():
    batch_sizes = []

    def record_batch_size(items):
        batch_sizes.append(len(items))
        return items

    async def run_client(batcher, delay_iterations):
        await batcher.submit_item(record_batch_size, 0)
        for _ in range(delay_iterations):
            await asyncio.sleep(0)
        await batcher.submit_item(record_batch_size, 0)

    async def run_clients():
        batcher = RequestBatcher()
        await asyncio.gather(run_client(batcher, 0), run_client(batcher, 2))

    asyncio.run(run_clients())
    assert batch_sizes == [2, 2]


def test_batcher_is_reusable_in_a_new_event_loop():
    batcher = RequestBatcher()

    async def submit_batch_then_single_item():
        results = await asyncio.gather(*(batcher.submit_item(sorted, number) for number in range(3)))
        return [*results, await asyncio.wait_for(batcher.submit_item(sorted, 3), 10)]

    assert [asyncio.run(submit_batch_then_single_item()) for _ in range(2)] == [[0, 1, 2, 3]] * 2
