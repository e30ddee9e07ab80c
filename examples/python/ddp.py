"""Plain DDP: torchrun --nproc-per-node 4 examples/python/ddp.py"""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler, TensorDataset

import rankbar


def train(dataset: Dataset[tuple[torch.Tensor, ...]], epochs: int = 3) -> None:
    dist.init_process_group("gloo")
    model = DistributedDataParallel(torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    sampler: DistributedSampler[int] = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=32, sampler=sampler)
    for epoch in rankbar.track(range(epochs), "epochs", work="lockstep"):
        sampler.set_epoch(epoch)
        for inputs, targets in rankbar.track(loader, "train", work="lockstep"):
            optimizer.zero_grad()
            (model(inputs) - targets).square().mean().backward()
            optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.manual_seed(0)
    points = torch.randn(25_600, 16)
    train(TensorDataset(points, points.sum(1, keepdim=True)))
