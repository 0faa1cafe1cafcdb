"""The gRPC server through which recod calls a plugin."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import dropwhile
from time import monotonic
from typing import Any
from urllib.parse import quote

import grpc

from . import wire
from .batch import Batch
from .errors import Error, Reporter

# How long a call may go on once recod has stopped waiting for it, in seconds.
_FROZEN_AFTER = 5

_STDIN, _STDOUT, _STDERR = 0, 1, 2

_Method = Callable[[bytes, grpc.ServicerContext], bytes]


def serve(description: str, run: Callable[[Batch], None], *, threads: int = 1) -> None:
    """Answer recod's calls until recod stops the plugin or ends. Load any model before you call this.

    description is YAML. run takes each batch. If run raises an exception, the step fails and the plugin goes on.
    If a call goes on for five seconds past its deadline, the process exits, and recod starts another.

    run is called for one batch at a time. Raise `threads` if run is thread-safe and mostly releases the GIL,
    as it does while it waits for a server.
    """
    if "RECOD_PLUGIN" not in os.environ:
        sys.exit(f"this is a plugin, which recod runs; try: recod plugin inspect {sys.argv[0]}")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # After Ctrl-C, recod still has requests to finish.
    faulthandler.enable(_STDERR)  # A crash in a native library then logs a traceback.
    threading.Thread(target=_exit_with_recod, daemon=True).start()

    service = _Service(description, run)
    server = grpc.server(
        ThreadPoolExecutor(threads),
        handlers=[service],
        options=[("grpc.max_receive_message_length", -1)],  # recod bounds what it sends
    )
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port("unix:" + quote(socket))
    server.start()
    # The first newline ends any line that a library has left unfinished. sys.stdout may have been replaced.
    os.write(_STDOUT, os.fsencode(f"\n1|{wire.VERSION}|unix|{socket}|grpc\n"))

    while not service.stopped.wait(1):
        service.exit_if_frozen()
    server.stop(grace=None).wait()


def _exit_with_recod() -> None:
    """Exit when standard input ends, which it does even if recod is killed."""
    while os.read(_STDIN, 1024):
        pass
    os._exit(1)


class _Service(grpc.GenericRpcHandler):
    """The methods that recod calls. Their requests and responses are encoded protobuf messages."""

    def __init__(self, description: str, run: Callable[[Batch], None]) -> None:
        self.stopped = threading.Event()
        self._description = wire.wrap(description.encode())
        self._run = run
        self._reporter = Reporter()
        self._deadlines: dict[int, float] = {}  # of the calls under way, by thread
        self._control_thread = ThreadPoolExecutor(1)

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """Return the handler of a call. gRPC asks as soon as the call arrives, and then queues the call."""
        match details.method:
            case "/recod.plugin.v1.Plugin/Run":
                return grpc.unary_unary_rpc_method_handler(partial(self._handle_run, monotonic()))
            case "/recod.plugin.v1.Plugin/Describe":  # which is also recod's health check
                return self._ahead_of_batches(lambda _request, _context: self._description)
            case "/plugin.GRPCController/Shutdown":
                return self._ahead_of_batches(self._handle_shutdown)
        return None

    def _ahead_of_batches(self, method: _Method) -> "grpc.RpcMethodHandler[Any, Any]":
        """Return a handler that does not wait behind batches for a thread."""
        handler = partial(method)  # Unlike a bound method, this can be given an attribute.
        vars(handler)["experimental_thread_pool"] = self._control_thread
        return grpc.unary_unary_rpc_method_handler(handler)

    def _handle_shutdown(self, _request: bytes, _context: grpc.ServicerContext) -> bytes:
        self.stopped.set()
        return b""

    def _handle_run(self, arrived: float, request: bytes, context: grpc.ServicerContext) -> bytes:
        now = monotonic()
        time_left = context.time_remaining()
        if now - arrived > time_left:
            # Otherwise an overloaded plugin would start every call too late, and finish none in time.
            return wire.wrap(wire.write_error("it was busy for over half of this call's time: raise processes"))
        self._deadlines[threading.get_ident()] = now + time_left
        try:
            reply = self._answer(Batch(wire.unwrap(request), now + time_left))
        except BaseException as error:  # noqa: BLE001 - even sys.exit() must only fail the step
            reply = wire.write_error(self._reporter.report(error))
        finally:
            del self._deadlines[threading.get_ident()]
        return wire.wrap(reply)

    def _answer(self, batch: Batch) -> bytes:
        returned = self._run(batch)
        if returned is not None:
            raise Error(f"its function must return None, but returned {type(returned).__name__}: call batch.set_scores")
        return batch.reply()

    def exit_if_frozen(self) -> None:
        """Exit if a call is long past its deadline, and log where it is. Python cannot interrupt a thread."""
        stacks = sys._current_frames()
        for thread, deadline in self._deadlines.copy().items():
            if monotonic() > deadline + _FROZEN_AFTER:
                frames = dropwhile(lambda frame: frame.filename != __file__, traceback.extract_stack(stacks[thread]))
                stack = "".join(traceback.format_list(list(frames)))
                os.write(_STDERR, f"{stack}a call has frozen\n".encode(errors="backslashreplace"))
                os._exit(1)
