"""The fork server. It imports a profile's modules and then forks a child for each job.

It runs as `python3 main.py` in /job, just as a job does, so that most of what the interpreter
knows about itself is already true for its children. It never reads anything of a job's. The
protocol is described at sandbox.Launch and in inside/control.go.
"""

import sys

baseline = set(sys.modules)
import preloads  # noqa: E402

preloads.record()

import _signal  # type: ignore[import-not-found]  # noqa: E402
import _socket  # noqa: E402
import gc  # noqa: E402
import os  # noqa: E402
import select  # noqa: E402

import confine  # noqa: E402
import program  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LINK = 3
DESCRIPTOR_ROOM = _socket.CMSG_SPACE(4 * 16)
HIGHEST_DESCRIPTOR = 2**31 - 1
CHILD_EXITS = [_signal.SIGCHLD]


def load_profile() -> None:
    """Run each paragraph of the profile, and credit what it loads to the module it first names."""
    with open("profile.py") as file:
        paragraphs = file.read().split("\n\n")
    for paragraph in paragraphs:
        preloads.loading.append(paragraph.partition("import ")[2].split()[0])
        try:
            exec(paragraph, {})
        except ImportError:
            continue  # A job that needs it will say so.
        finally:
            preloads.claim_arrivals()
            preloads.loading.pop()


def refuse_shared_memory() -> None:
    with open("/proc/self/maps") as maps:
        if shared := [line for line in maps if line.split()[1][1::2] == "ws"]:
            raise SystemExit(f"jobs would share this memory: {shared[0]}")


def new_main() -> "dict[str, Any]":
    main = type(sys)("__main__")
    sys.modules["__main__"] = main
    inherited = ("__loader__", "__builtins__", "__file__", "__cached__")
    vars(main).update({"__annotations__": {}} if sys.version_info < (3, 14) else {})
    vars(main).update({name: globals()[name] for name in inherited})
    return vars(main)


def tell(control: int, line: bytes) -> None:
    try:
        os.write(control, line)
    except OSError:
        return  # The worker has given the job up.
    finally:
        os.close(control)


def serve(link: _socket.socket) -> int:
    """Fork children until the link closes. It returns only in a child, with its control socket."""
    _signal.pthread_sigmask(_signal.SIG_BLOCK, CHILD_EXITS)
    exits = confine.libc.signalfd(-1, (1 << _signal.SIGCHLD - 1).to_bytes(128, "little"), 0)
    events = select.poll()
    events.register(LINK, select.POLLIN)
    events.register(exits, select.POLLIN)
    controls: dict[int, int] = {}
    linked = True
    while linked or controls:
        for source, _ in events.poll():
            if source == exits:
                os.read(exits, 128)
                reap(controls)
            elif rights := link.recvmsg(16, DESCRIPTOR_ROOM)[1]:
                control, *rest = memoryview(rights[0][2]).cast("i")
                if (pid := fork(control, rest)) == 0:
                    return control
                if pid:
                    controls[pid] = control
            else:
                events.unregister(LINK)
                linked = False
    os._exit(0)


def fork(control: int, descriptors: list[int]) -> int | None:
    pid = None
    try:
        confine.aim_at(descriptors[3])
        if (pid := os.fork()) == 0:
            confine.enter(descriptors[3], descriptors[:3], descriptors[4:])
            return 0
    except OSError as error:
        tell(control, f"fault {error}\n".encode())
        if pid == 0:
            os._exit(1)
    for descriptor in descriptors:
        os.close(descriptor)
    return pid


def reap(controls: dict[int, int]) -> None:
    """Wait for any child, since a job can give the server one more with CLONE_PARENT."""
    try:
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            if control := controls.pop(ended[0], 0):
                tell(control, b"exit %d %d\n" % (ended[1], ended[2].ru_maxrss))
    except ChildProcessError:
        return


def await_job(control: int) -> bytes:
    """Wait for the command, take on its arguments and environment, and give the job's source."""
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, CHILD_EXITS)
    os.dup2(control, LINK)
    os.closerange(LINK + 1, HIGHEST_DESCRIPTOR)
    command = read_all(LINK)
    if not command:
        os._exit(0)
    if command != b"0":
        count, *words = command.split(b"\0")
        arguments = [os.fsdecode(word) for word in words[: int(count)]]
        sys.argv += arguments
        sys.orig_argv += arguments
        os.environb.update(word.split(b"=", 1) for word in words[int(count) :])
    return read_all(os.open(program.PATH, os.O_RDONLY))


def read_all(descriptor: int) -> bytes:
    with open(descriptor, "rb", buffering=0) as file:
        return file.readall()


def script() -> "program.Script":
    sys.stderr = sys.__stderr__
    yield from program.restore_headroom()
    load_profile()
    refuse_shared_memory()
    preloads.hide(baseline)
    for name in "preloads", "confine", "program":
        del preloads.hidden[name]
    sys.path_importer_cache.pop("/job", None)
    sys.stdout.flush()
    namespace = new_main()
    link = _socket.socket(fileno=LINK)
    packages = {name.partition(".")[0] for name in preloads.hidden}
    link.send(f'"{" ".join(packages)}"'.encode())
    gc.collect()
    gc.freeze()
    control = serve(link)
    link.detach()
    program.finish((yield from program.execute(await_job(control), namespace)))


def guarded(steps: "program.Script") -> "program.Script":
    """The interpreter would swallow a failure of the server's own."""
    try:
        return (yield from steps)
    except BaseException:
        sys.__excepthook__(*sys.exc_info())  # type: ignore[arg-type]
        os._exit(1)


program.drive(guarded(script()))
