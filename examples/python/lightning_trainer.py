"""Lightning on two processes: python examples/python/lightning_trainer.py"""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import rankbar.lightning


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(16, 1)

    def loss(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = self.loss(batch)
        self.log("loss", loss)  # with prog_bar=True, Lightning itself would read it at every step
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.loss(batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)


def loader(samples: int) -> DataLoader[tuple[torch.Tensor, ...]]:
    points = torch.randn(samples, 16, generator=torch.Generator().manual_seed(samples))
    return DataLoader(TensorDataset(points, points.sum(1, keepdim=True)), batch_size=32)


if __name__ == "__main__":
    trainer = lightning.Trainer(
        callbacks=[rankbar.lightning.ProgressBar(metrics=["loss"])],
        accelerator="cpu",
        devices=2,
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(Regression(), loader(12_800), loader(640))
