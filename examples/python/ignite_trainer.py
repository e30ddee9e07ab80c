"""Ignite on a stream with no length: torchrun --nproc-per-node 4 examples/python/ignite_trainer.py

With a fixed epoch_length every rank takes the same steps, so more ranks give the same ETA. What
they raise is the samples a second, which the bar shows beside the steps.
"""

from collections.abc import Iterator

import torch
import torch.distributed as dist
from ignite.engine import Engine, create_supervised_trainer
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset

import rankbar.ignite


class Stream(IterableDataset[tuple[torch.Tensor, torch.Tensor]]):
    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        while True:
            point = torch.randn(16)
            yield point, point.sum(0, keepdim=True)


def make_trainer() -> Engine:
    model = DistributedDataParallel(torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    trainer = create_supervised_trainer(model, optimizer, torch.nn.functional.mse_loss)
    rankbar.ignite.ProgressBar().attach(trainer)
    return trainer


if __name__ == "__main__":
    dist.init_process_group("gloo")
    make_trainer().run(DataLoader(Stream(), batch_size=32), max_epochs=2, epoch_length=300)
    dist.destroy_process_group()
