'''The Python SDK for recod's plugins, for version 1 of the ABI. It needs Python 3.10 or later, NumPy and grpcio.

A plugin is a script that calls `serve` with its description, and with a function that takes each `Batch`:

    import recod

    DESCRIPTION = """
    inputs: {quality: number}
    """

    def run(batch: recod.Batch) -> None:
        batch.set_scores(batch.scores * batch.numbers("quality"))

    if __name__ == "__main__":
        recod.serve(DESCRIPTION, run)

What a plugin prints goes to recod's log.
'''

from .batch import Batch
from .errors import Error
from .server import serve
from .wire import List

__all__ = ["Batch", "Error", "List", "serve"]
