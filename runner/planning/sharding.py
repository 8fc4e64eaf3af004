"""Distributes tasks among shards."""

from collections.abc import Sequence

from ...backend import Task


def select_shard_tasks(tasks: Sequence[Task], index: int, count: int) -> list[Task]:
    """Return the `tasks` of shard `index` out of `count`. The index starts at 1.

    Each task goes to the shard with the fewest tasks, which spreads the scenarios of a file. All serial scenarios go
    to the first shard, so that they never overlap.
    """
    task_counts = [0] * count
    task_counts[0] = sum(task.scenario.serial for task in tasks)
    selected: list[Task] = []
    for task in tasks:
        if task.scenario.serial:
            shard_offset = 0
        else:
            shard_offset = task_counts.index(min(task_counts))
            task_counts[shard_offset] += 1
        if shard_offset == index - 1:
            selected.append(task)
    return selected
