"""A plain Accelerate loop, which saves its state and ends before the time limit.

torchrun --nproc-per-node 2 accelerate_loop.py
"""

import torch
from accelerate import Accelerator  # type: ignore[import-untyped]
from torch.utils.data import DataLoader, TensorDataset

import rankbar

accelerator = Accelerator(cpu=not torch.cuda.is_available(), gradient_accumulation_steps=2)
torch.manual_seed(0)
inputs = torch.randn(6400, 16)
linear = torch.nn.Linear(16, 1)
model, optimizer, loader = accelerator.prepare(
    linear,
    torch.optim.SGD(linear.parameters(), lr=0.05),
    DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), batch_size=16),
)

with rankbar.Bar("train", work="lockstep", unit="batches") as bar:
    samples = bar.counter("samples")
    for x, y in bar.track(loader):
        with accelerator.accumulate(model):
            accelerator.backward(torch.nn.functional.mse_loss(model(x), y))
            optimizer.step()
            optimizer.zero_grad()
        samples.add(len(x))
        if accelerator.sync_gradients and bar.should_stop():
            accelerator.save_state("checkpoint")
            break
accelerator.end_training()
