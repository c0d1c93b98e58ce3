"""The two-model localizer in eager PyTorch: the paper's features, a linear layer, two GRUs and a logit."""

import torch


class TorchLocalizer(torch.nn.Module):
    def __init__(self, joints=20, width=128):
        super().__init__()
        self.first, self.second = torch.triu_indices(joints, joints, 1)
        self.embed = torch.nn.Linear(6 * joints + len(self.first), width)
        self.gru = torch.nn.GRU(width, width, 2, batch_first=True)
        self.logit = torch.nn.Linear(width, 1)

    def forward(self, windows):
        """`[batch, time, joint, xyz] -> [batch]`."""
        x = (windows - windows.mean((1, 2), keepdim=True)) / windows.std((1, 2), keepdim=True)
        speed = torch.diff(x, dim=1, prepend=x[:, :1])
        distances = torch.cdist(x, x, p=1)[:, :, self.first, self.second]
        states, _ = self.gru(self.embed(torch.cat([x.flatten(2), speed.flatten(2), distances], -1)))
        return self.logit(states[:, -1])[:, 0]
