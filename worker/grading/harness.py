def run(helper: str, cut: int, proof: str) -> None:
    """Put the solution and its tests in this file's place, run them, and prove it if the tests end.

    They are compiled apart, so that an open string in the one cannot swallow the other.
    """
    import os
    import sys
    from builtins import BaseException, SystemExit, exec, type  # The solution may reuse these names.

    path, namespace, process = __file__, globals(), os.getpid()
    del namespace["run"]
    watch = namespace.pop("watch", None)
    folder, create, close, flags = os.path.dirname(path), os.open, os.close, os.O_CREAT | os.O_WRONLY
    os.rename(helper, path)
    with open(path, "rb") as file:
        solution, tests = file.read(cut), file.read()
    last_line = len(solution.splitlines())

    def prove() -> None:
        if os.getpid() == process:
            close(create(f"{folder}/{proof}", flags))

    try:
        first = compile(solution, path, "exec")
        lazy_annotations = first.co_flags & 0x1000000  # As in one file, the solution's __future__ holds for both.
        second = compile(b"\n" * last_line + tests, path, "exec", lazy_annotations)
        exec(first, namespace)
        finish = watch and watch(path, tests, last_line)
        exec(second, namespace)
        passed = not finish or finish()
    except SystemExit as ending:
        # The tests may end it themselves, as unittest.main() does, but nothing of the solution's may.
        trace = ending.__traceback__
        while trace := trace and trace.tb_next:
            name = trace.tb_frame.f_code.co_filename
            if trace.tb_lineno <= last_line if name == path else name.startswith((folder + "/", "<string>")):
                raise
        if ending.code in (None, 0):
            prove()
        raise
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        raise SystemExit(1) from None
    if not passed:
        raise SystemExit(1)
    prove()
