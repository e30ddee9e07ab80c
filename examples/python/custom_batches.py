"""Batches of a type of their own: python examples/python/custom_batches.py"""

import lightning
import torch
from torch.utils.data import DataLoader

import rankbar.lightning


class Batch:
    """Like torchtext's: no tensor, dict, sequence or dataclass, and the samples are columns."""

    def __init__(self, sentences: list[torch.Tensor]) -> None:
        self.text = torch.nn.utils.rnn.pad_sequence(sentences)


def sentences(count: int) -> DataLoader[torch.Tensor]:
    words = [torch.arange(3 + number % 9) for number in range(count)]
    return DataLoader(words, batch_size=20, collate_fn=Batch)  # type: ignore[arg-type]


class Embedding(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.table = torch.nn.Embedding(12, 4)

    def training_step(self, batch: Batch) -> torch.Tensor:
        return torch.linalg.vector_norm(self.table(batch.text)).square()  # type: ignore[no-any-return]

    def validation_step(self, batch: Batch) -> torch.Tensor:
        return self.training_step(batch)

    def train_dataloader(self) -> DataLoader[torch.Tensor]:
        return sentences(2000)

    def val_dataloader(self) -> DataLoader[torch.Tensor]:
        return sentences(200)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.001)


if __name__ == "__main__":
    bar = rankbar.lightning.ProgressBar(batch_size=lambda batch: batch.text.shape[1])
    trainer = lightning.Trainer(
        callbacks=[bar],
        accelerator="cpu",
        devices=2,
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
    )
    model = Embedding()
    trainer.validate(model)  # there is no training loader yet, and the bar asks for none
    trainer.fit(model)
