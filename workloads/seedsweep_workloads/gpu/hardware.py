"""The GPU that this process uses. Only counting GPUs imports PyTorch."""

import os

from seedsweep.interface import UserError, failure_of

_DEVICE_MEMORY, _HOST_MEMORY = 12e9, 3e9  # bytes that one stack of replicas may take


class Gpu:
    """A CUDA card."""

    label = "cuda"
    torch_device = "cuda"
    has_graphs = True
    largest_stack = 2_048

    def count(self) -> int:
        """Returns how many this machine has. Raises if kernels can't be run on any."""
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
            reason = failure_of(error).partition("\n")[0]
            raise UserError(
                "--device cuda can't be used: it needs Triton, a C compiler and Python's headers, "
                f"and Triton didn't start ({reason})."
            ) from None
        return count

    def stack_size(self, device_bytes: float, host_bytes: float) -> int:
        """Returns how many replicas run at once, from what one needs of each memory.

        It can't depend on the card's own memory, or results would too.
        """
        fit = min(_DEVICE_MEMORY / device_bytes, _HOST_MEMORY / host_bytes)
        return max(1, int(min(self.largest_stack, fit)))


class SimulatedGpu(Gpu):
    """Triton's interpreter, which runs the same kernels on the CPU, very slowly."""

    label = "simulated cuda"
    torch_device = "cpu"
    has_graphs = False
    largest_stack = 3

    def count(self) -> int:
        """Returns 1, on any machine."""
        return 1


def gpu() -> Gpu:
    """Returns the real card, unless Triton has been told to interpret its kernels."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        return SimulatedGpu()
    return Gpu()
