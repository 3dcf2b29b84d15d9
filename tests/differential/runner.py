"""Runs a kernel in every way there is, each in a process that may crash or hang without harm."""

import multiprocessing
import os
import tempfile
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

REFERENCE = "reference"
WAYS = {
    "default": ("", "off"),
    "one lane": ("-jocl-lanes=1", "off"),
    "unchecked": ("-jocl-unchecked", "off"),
    **{f"tuned {number}": ("", f"now:{number}") for number in range(5)},
    "predicated": ("-jocl-lanes=1", "now:1"),
}
"""The build options and JOCL_TUNE of each way to run on the built-in device."""
TIMEOUT = 60


class Worker:
    """A process that answers its device's `run` with the buffers, or with a complaint."""

    def __init__(self, device_class, *arguments):
        self._recipe = device_class, arguments
        self._process = None

    def run(self, *job):
        if self._process is None:
            spawn = multiprocessing.get_context("spawn")
            self._pipe, theirs = spawn.Pipe()
            self._process = spawn.Process(target=_serve, args=(theirs, *self._recipe), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._pipe.send(job)
            if self._pipe.poll(TIMEOUT):
                return self._pipe.recv()
            complaint = "hang"
        except (EOFError, OSError):
            complaint = "crash"
        self.close()
        return complaint

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe, device_class, arguments):
    device = device_class(*arguments)
    while True:
        try:
            job = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(device.run(*job))
        except Exception as error:
            pipe.send(f"{type(error).__name__}\n{traceback.format_exc(limit=-2)}")


class BuiltIn:
    def __init__(self):
        import jocl

        self.jocl = jocl
        self.device = jocl.CLPlatform.list_platforms(backend="llvmlite")[0].list_devices()[0]

    def run(self, source, launch, way, overreads):
        jocl = self.jocl
        options, os.environ["JOCL_TUNE"] = WAYS[way]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with jocl.CLContext.create(self.device) as context:
                queue = context.create_command_queue()
                options += " -jocl-lenient-reads" * overreads
                program = context.create_program(source).build(options, launch.options)
                kernel = program.create_kernel("test")
                values, buffers = launch.arguments(), {}
                for name, value in values.items():
                    if isinstance(value, np.ndarray):
                        values[name] = buffers[name] = context.create_buffer(value)
                    elif isinstance(value, int):
                        values[name] = jocl.CLLocalMemory(value)
                kernel.set_args(*values.values())
                sizes = launch.global_size, launch.local_size, launch.offset
                queue.put_nd_range_kernel(kernel, *sizes)
                for buffer in buffers.values():
                    queue.put_read_buffer(buffer)
                results = {name: buffer.array for name, buffer in buffers.items()}
        for warning in caught:
            is_due = overreads and "'exact'" in str(warning.message)
            if issubclass(warning.category, jocl.CLWarning) and not is_due:
                return f"CLWarning\n{warning.message}"
        return results


def find_platform(name):
    """The first pyopencl platform whose name or version holds `name` and that works, or None."""
    import pyopencl as cl

    def can_build(platform):
        try:
            context = cl.Context(platform.get_devices()[:1])
            cl.Program(context, "kernel void k(global int *p) {}").build("-w", cache_dir=False)
        except cl.Error:  # an old PoCL lists a processor that its compiler does not know
            return False
        return True

    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return None
    named = (p for p in platforms if name.lower() in f"{p.name} {p.version}".lower())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return next(filter(can_build, named), None)


class Driver:
    """Plain pyopencl, so that the reference shares no code with jocl."""

    def __init__(self, reference):
        platform, _, self.options = reference.partition(" ")
        # PoCL's default method miscompiles some barriers in branches. This one needs PoCL 4.
        os.environ.setdefault("POCL_WORK_GROUP_METHOD", "cbs")
        os.chdir(tempfile.gettempdir())  # PoCL leaves graphs behind when it crashes.
        import pyopencl as cl

        warnings.simplefilter("ignore")
        self.cl = cl
        self.context = cl.Context(find_platform(platform).get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)

    def run(self, source, launch):
        cl = self.cl
        options = f"-w -DREFERENCE {launch.options} {self.options}"
        program = cl.Program(self.context, source).build(options, cache_dir=False)
        values = launch.arguments()
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        for name, value in values.items():
            if name in arrays:
                values[name] = cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
            elif isinstance(value, int):
                values[name] = cl.LocalMemory(value)
        kernel = cl.Kernel(program, "test")
        kernel.set_args(*values.values())
        sizes = launch.global_size, launch.local_size, launch.offset
        cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)
        for name, array in arrays.items():
            cl.enqueue_copy(self.queue, array, values[name])
        return arrays


def difference(expected, actual):
    """How `actual` falls short, or None. The first line names the kind of failure."""
    if isinstance(actual, str):
        return actual
    for name, wanted in expected.items():
        wrong = np.flatnonzero(wanted != actual[name])
        if wrong.size:
            first = wrong[0]
            detail = f"{name}[{first}] is {actual[name][first]}, not {wanted[first]}"
            return f"mismatch\n{detail}; {wrong.size} of {wanted.size} elements differ"
    return None


class Comparison:
    """Drivers have bugs too, so agreeing with any one of `platforms` is enough."""

    def __init__(self, platforms=("pocl",)):
        self._built_in = Worker(BuiltIn)
        self._drivers = [Worker(Driver, platform) for platform in platforms]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for worker in (self._built_in, *self._drivers):
            worker.close()

    def run(self, case, way):
        if way == REFERENCE:
            return self._drivers[0].run(case.source, case.launch)
        return self._built_in.run(case.source, case.launch, way, case.overreads)

    def failures(self, case, ways=tuple(WAYS)):
        """By way, what went wrong. If every driver fails, "one lane" stands in for them."""
        ways = [way for way in ways if way != "unchecked" or not case.overreads]
        with ThreadPoolExecutor(1) as meanwhile:
            first = meanwhile.submit(self.run, case, REFERENCE)
            results = {way: self.run(case, way) for way in ways}
        verdicts = []
        for driver in self._drivers:
            is_first = driver is self._drivers[0]
            expected = first.result() if is_first else driver.run(case.source, case.launch)
            if not isinstance(expected, str):
                verdicts.append(_differences(expected, results))
                if len(verdicts[-1]) < len(results):
                    break
        if verdicts:
            return min(verdicts, key=len)
        stand_in = self.run(case, "one lane")
        if isinstance(stand_in, str):
            return {REFERENCE: expected, "one lane": stand_in}
        return {REFERENCE: expected, **_differences(stand_in, results)}


def _differences(expected, results):
    found = {way: difference(expected, actual) for way, actual in results.items()}
    return {way: failure for way, failure in found.items() if failure}
