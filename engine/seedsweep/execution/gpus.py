"""Finding GPUs. It is apart from `devices.py`, so that no other cell's code reaches PyTorch."""

from seedsweep.core.devices import is_gpu_simulated
from seedsweep.core.errors import UserError, summary_of


def count_gpus() -> int:
    """This machine's. Raises if there is none, or if kernels can't be built for it."""
    if is_gpu_simulated():
        return 1
    import torch

    if not (count := torch.cuda.device_count()):
        cause = "it sees no GPU" if torch.version.cuda else "this build of it has no CUDA"
        raise UserError(
            f"--device cuda can't be used: PyTorch is {torch.__version__}, and {cause}."
        )
    try:
        from triton.runtime import driver

        _ = driver.active  # compiles a little C
    except Exception as error:
        raise UserError(
            "--device cuda can't be used: it needs Triton, a C compiler and Python's headers, and "
            f"Triton didn't start ({summary_of(error)})."
        ) from None
    return count
