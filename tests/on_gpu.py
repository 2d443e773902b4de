"""Fixtures that run the GPU's kernels: on a card if there is one, or else in Triton's interpreter."""

import pytest

import hmmlab as hl

torch = pytest.importorskip("torch")
PLACE = "cuda" if torch.cuda.is_available() else "cpu"
INTERPRET = "1" if PLACE == "cpu" else "0"

with pytest.MonkeyPatch.context() as patch:  # Triton decides as it defines each function, its own too
    patch.setenv("TRITON_INTERPRET", INTERPRET)
    pytest.importorskip("triton")
    from hmmlab.engine.cuda import questions


@pytest.fixture
def cuda(monkeypatch):
    """Calls run on the GPU. Its stand-ins refuse to become NumPy arrays unasked, as CUDA tensors do."""

    def refuse(*_, **__):
        raise TypeError("can't convert a CUDA tensor to NumPy")

    monkeypatch.setenv("TRITON_INTERPRET", INTERPRET)
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    with hl.using(device="cuda"):
        yield


@pytest.fixture
def kernels_only(cuda, monkeypatch):
    """Nothing may be left to the processor's recursions."""
    monkeypatch.setattr(questions, "cpu", None)


def tensor(values, **options):
    return torch.tensor(values, device=PLACE, **options)


def on_cpu(function, *arguments, **options):
    with hl.using(device="cpu"):
        return function(*arguments, **options)
