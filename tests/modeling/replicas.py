"""`DataParallel` on two CPUs: torch's own `replicate` and `gather`, with the copies between devices left out."""

from importlib import import_module
from threading import Thread
from types import SimpleNamespace
from unittest.mock import patch

import torch


def in_parallel(model, **inputs):
    replication, gathering = (import_module(f"torch.nn.parallel.{name}") for name in ("replicate", "scatter_gather"))

    def broadcast(tensors, devices, detach=False):
        return [[tensor.detach() if detach else tensor.clone() for tensor in tensors] for _ in devices]

    with patch.object(replication, "_broadcast_coalesced_reshape", broadcast):
        replicas = replication.replicate(model, [0, 1])
    outputs = []

    def run(replica, index):
        share = {name: value.chunk(2)[index] if torch.is_tensor(value) else value for name, value in inputs.items()}
        try:
            outputs.append(replica(**share))
        except Exception as error:
            outputs.append(error)

    for index, replica in enumerate(replicas):
        thread = Thread(target=run, args=(replica, index))
        thread.start()
        thread.join()
        if isinstance(outputs[-1], Exception):
            raise outputs[-1]
    join = SimpleNamespace(apply=lambda device, dim, *parts: torch.cat(list(map(torch.atleast_1d, parts))))
    with patch.object(gathering, "Gather", join):
        return gathering.gather(outputs, 0)
