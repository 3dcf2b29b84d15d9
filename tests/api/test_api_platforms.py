"""Platforms, devices, plug-ins, many devices at once, and the public surface."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from api_support import KERNELS, TIMEOUT, VALUE, raises, result_of

import jocl
from jocl import (
    CLCommandQueuePool,
    CLContext,
    CLDevice,
    CLDeviceFilters,
    CLException,
    CLInfo,
    CLMultiContext,
    CLPlatform,
    CLPlatformFilters,
    CLQueueContextFactory,
    CLVersion,
    MultiQueueBarrier,
)
from jocl.device import handle_of_device


def built_in_device():
    return CLPlatform.list_platforms(backend="llvmlite")[0].list_devices()[0]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_properties_and_filters(platform, device):
    assert device.properties["CL_DEVICE_NAME"] == device.name
    assert len(device.properties) > 63
    assert device.c_version >= CLVersion.CL_1_2
    assert device.max_work_group_size > 1
    assert pickle.loads(pickle.dumps(device)) is device
    with pytest.raises(AttributeError):
        device.name = "mine"
    assert device in platform.list_devices(device.type, CLDeviceFilters.byte_order(sys.byteorder))
    assert platform.list_devices(CLDeviceFilters.extension("cl_none")) == []
    assert platform in CLPlatform.list_platforms(CLPlatformFilters.type(device.type))
    assert CLPlatform.get_default(CLPlatformFilters.version("OpenCL 10.0")) is None
    assert device.name in json.dumps(CLInfo.as_dict(), ensure_ascii=False)


def test_the_default_device_and_its_steering(device, monkeypatch):
    with CLContext.create() as context:
        chosen = context.devices[0]
    assert CLDevice.Type.GPU in chosen.type or chosen is built_in_device()
    monkeypatch.setenv("JOCL_BACKEND", device.platform.backend)
    monkeypatch.setenv("JOCL_DEVICE", device.name.upper())
    assert CLContext.create().devices[0].name == device.name
    assert device.name[1:] in CLPlatform.find_device(device.name[1:]).name
    monkeypatch.setenv("JOCL_DEVICE", "abacus")
    with raises("DEVICE_NOT_FOUND", "abacus.*there are"):
        CLContext.create()


def test_importing_loads_nothing_heavy():
    heavy = "{'asyncio', 'pyopencl', 'importlib.metadata', 'llvmlite.binding', 'tkinter'}"
    assert python(f"""import sys, jocl
print('numpy' in sys.modules)
jocl.CLPlatform.list_platforms(backend='llvmlite'), jocl.QtDispatcher
print({heavy} & set(sys.modules))""").split() == ["False", "set()"]


@pytest.mark.skipif(sys.platform != "linux", reason="drivers are registered in files on Linux")
def test_a_broken_driver_is_explained(tmp_path):
    (tmp_path / "broken.icd").write_text("libabsent.so\n")
    code = "from jocl import *; print(CLPlatform.list_problems(), CLContext.create())"
    assert "broken.icd does not load: libabsent.so" in python(code, OCL_ICD_VENDORS=str(tmp_path))


def test_a_plug_in_with_unequal_devices(tmp_path):
    metadata = tmp_path / "uneven-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: uneven\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[jocl.backends]\nuneven = uneven_backend:UnevenBackend\nbroken = absent_module:Backend\n"
    )
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parent), *sys.path])
    assert python("import uneven_backend; uneven_backend.check()", PYTHONPATH=path) == "checked\n"


def test_a_pool_spans_backends(device):
    def task(state, number):
        return result_of(state.queue, state.get_kernel("value")) * number

    simple = CLQueueContextFactory.create_simple
    with CLMultiContext.create([device, built_in_device()]) as contexts:
        with CLCommandQueuePool.create(simple(VALUE, "-DV=2"), contexts) as pool:
            assert pool.size == len({device, built_in_device()})
            assert list(pool.map(task, range(9))) == list(range(0, 18, 2))
            pool.switch_context(simple(VALUE, "-DV=3"))
            good, bad = pool.invoke_all([lambda state: task(state, 1), lambda state: 1 / 0])
            assert (good.result(), type(bad.exception())) == (3, ZeroDivisionError)
        assert all(queue.is_released for queue in pool.queues)
        with pytest.raises(RuntimeError):
            pool.submit(task, 1)
        first = contexts.contexts[0]
    assert first.is_released


def test_a_barrier_waits_for_work_on_every_queue(context, queue):
    with CLContext.create(built_in_device()) as other:
        second, data = other.create_command_queue(), context.create_buffer(1, dtype=np.int32)
        barrier = MultiQueueBarrier(queue, second)
        for number in 1, 2:
            gate = context.create_user_event()
            queue.put_fill_buffer(data, number, wait_for=gate).put_read_buffer(data, False)
            assert not barrier.wait_for(queue).wait_for(second).wait(0.01)
            gate.set_complete()
            assert barrier.wait(TIMEOUT)
            assert (data.array[0], barrier.count) == (number, 2)


@pytest.mark.built_in_only
def test_dask_workers_build_a_pickled_configuration(device):
    distributed = pytest.importorskip("distributed")

    def job(builder, device, number):
        with jocl.CLContext.create(device) as context:
            data, queue = context.create_buffer(2, dtype=np.int32), context.create_command_queue()
            queue.put_nd_range_kernel(
                builder.build(context).create_kernel("add"), 2, args=(data, number)
            )
            queue.put_read_buffer(data)
            return data.array.tolist()

    builder = jocl.CLProgramBuilder.create_configuration(KERNELS)
    with (
        distributed.LocalCluster(n_workers=1, dashboard_address=None, host="127.0.0.1") as cluster,
        distributed.Client(cluster) as client,
    ):
        futures = [client.submit(job, builder, device, number) for number in (1, 2)]
        assert client.gather(futures) == [[1, 1], [2, 2]]


def test_every_code_has_its_own_exception():
    for code in *range(-19, 0), *range(-68, -29):
        error = pickle.loads(pickle.dumps(CLException.new_exception(code, "why")))
        assert (error.error_code, str(error)) == (code, f"why [{error.error}]")
        assert type(error).__name__.upper() == error.error.replace("_", "") + "EXCEPTION"
        assert getattr(jocl, type(error).__name__) is type(error)
    assert str(CLException.new_exception(-9876, "why")) == "why [unknown error -9876]"


def test_a_multi_context_of_all_devices_leaves_out_one_that_cannot_build(device, monkeypatch):
    monkeypatch.setattr(type(handle_of_device(device)), "defect", lambda _: "it cannot build")
    with pytest.raises(jocl.CLDeviceNotFoundException, match="no device is left"):
        CLMultiContext.create(lambda each: each is device)
    with CLMultiContext.create(device) as contexts:
        assert len(contexts.contexts) == 1
