"""Shares objects with the OpenGL context of one toolkit. A program, because toolkits do not mix.

Arguments: the toolkit, the device's name, and the checks to run, or none for all.
"""

import ctypes
import sys
import threading

import numpy as np
import pytest
from OpenGL import GL

import jocl
from jocl import CLEvent, CLEventList, CLException, CLGLContext, CLMemory, CLPlatform

SOURCE = """
kernel void twice(global float *v) { v[get_global_id(0)] *= 2; }
kernel void invert(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, 1 - read_imagef(from, at));
}
kernel void flatten(read_only image3d_t from, global float *to) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    to[(z * 3 + y) * 5 + x] = read_imagef(from, (int4)(x, y, z, 0)).y;
}"""
PICTURE = np.random.default_rng(1).integers(0, 256, (3, 5, 4), np.uint8)
Mem = CLMemory.Mem


def open_qt():
    """Gives a function that makes the context current, and one that makes none current."""
    from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

    application, surface, gl = QGuiApplication([]), QOffscreenSurface(), QOpenGLContext()
    surface.create()
    assert gl.create()
    return lambda: application and gl.makeCurrent(surface), gl.doneCurrent


def open_glfw(api="NATIVE"):
    import glfw

    assert glfw.init()
    glfw.window_hint(glfw.CONTEXT_CREATION_API, getattr(glfw, f"{api}_CONTEXT_API"))
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
    glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
    glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    window = glfw.create_window(32, 32, "", None, None)
    return lambda: glfw.make_context_current(window), lambda: glfw.make_context_current(None)


def open_egl():
    return open_glfw("EGL")


def open_pyglet():
    import pyglet

    return pyglet.window.Window(32, 32).switch_to, None


def gl_buffer(array):
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, id := GL.glGenBuffers(1))
    GL.glBufferData(GL.GL_ARRAY_BUFFER, array, GL.GL_DYNAMIC_DRAW)
    return id


def floats_in(id, count):
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, id)
    return GL.glGetBufferSubData(GL.GL_ARRAY_BUFFER, 0, 4 * count).view(np.float32).tolist()


def gl_texture(pixels=PICTURE, internal=GL.GL_RGBA8, level=0):
    GL.glBindTexture(GL.GL_TEXTURE_2D, id := GL.glGenTextures(1))
    layout = GL.GL_RGBA, GL.GL_UNSIGNED_BYTE
    GL.glTexImage2D(GL.GL_TEXTURE_2D, level, internal, 5, 3, 0, *layout, pixels)
    return id


def pixels_in(id, level=0):
    GL.glBindTexture(GL.GL_TEXTURE_2D, id)
    data = GL.glGetTexImage(GL.GL_TEXTURE_2D, level, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
    return np.frombuffer(data, np.uint8).reshape(PICTURE.shape)


def shared_floats(*values):
    id = gl_buffer(np.float32(values))
    return id, context.create_from_gl_buffer(id, len(values), dtype=np.float32)


def invert(source, target):
    queue.put_acquire_gl_objects([source, target])
    queue.put_nd_range_kernel(kernels["invert"], (5, 3), args=[source, target])
    queue.put_release_gl_objects([source, target])


def check_buffer():
    id = gl_buffer(np.float32([1, 2, 3, 4]))
    shared = context.create_from_gl_buffer(id, 3, dtype=np.float32)
    kernel, events = kernels["twice"].set_args(shared), CLEventList()
    for first in 10, 20:  # each acquire takes what OpenGL has then
        GL.glBufferSubData(GL.GL_ARRAY_BUFFER, 0, np.float32([first]))
        queue.put_acquire_gl_objects([shared], events=events).put_nd_range_kernel(kernel, 3)
        queue.put_release_gl_objects([shared], events=events)
    assert floats_in(id, 4) == [40, 8, 12, 4]
    kinds = CLEvent.CommandType
    assert [each.type for each in events] == [
        kinds.ACQUIRE_GL_OBJECTS,
        kinds.RELEASE_GL_OBJECTS,
    ] * 2
    shared.release()
    assert shared.is_released and GL.glIsBuffer(id)
    assert context.create_from_gl_buffer(id, dtype=np.float32).shape == (4,)


def check_textures():
    source = context.create_from_gl_texture_2d(GL.GL_TEXTURE_2D, gl_texture(), 0, Mem.READ_ONLY)
    id = gl_texture(None, level=1)
    target = context.create_from_gl_texture_2d(GL.GL_TEXTURE_2D, id, 1, Mem.WRITE_ONLY)
    assert (target.width, target.height, target.mip_map_level) == (5, 3, 1)
    invert(source, target)
    np.testing.assert_array_equal(pixels_in(id, 1), 255 - PICTURE)


def check_volume():
    voxels = np.arange(2 * 3 * 5 * 4, dtype=np.float32).reshape(2, 3, 5, 4)
    GL.glBindTexture(GL.GL_TEXTURE_3D, id := GL.glGenTextures(1))
    GL.glTexImage3D(GL.GL_TEXTURE_3D, 0, GL.GL_RGBA32F, 5, 3, 2, 0, GL.GL_RGBA, GL.GL_FLOAT, voxels)
    volume = context.create_from_gl_texture_3d(GL.GL_TEXTURE_3D, id, Mem.READ_ONLY)
    out = context.create_buffer((2, 3, 5), dtype=np.float32)
    queue.put_acquire_gl_objects(volume)
    queue.put_nd_range_kernel(kernels["flatten"], (5, 3, 2), args=[volume, out])
    queue.put_release_gl_objects(volume).put_read_buffer(out)
    np.testing.assert_array_equal(out.array, voxels[..., 1])


def check_renderbuffer():
    GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, id := GL.glGenRenderbuffers(1))
    GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, GL.GL_RGBA8, 5, 3)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, GL.glGenFramebuffers(1))
    GL.glFramebufferRenderbuffer(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_RENDERBUFFER, id)
    GL.glClearColor(1, 0.2, 0, 1)
    GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    drawn, texture = context.create_from_gl_renderbuffer(id), gl_texture(None)
    invert(drawn, context.create_from_gl_texture_2d(GL.GL_TEXTURE_2D, texture))
    assert (pixels_in(texture) == (0, 204, 255, 0)).all()

    GL.glEnable(GL.GL_SCISSOR_TEST)
    GL.glScissor(0, 0, 1, 1)
    invert(context.create_from_gl_texture_2d(GL.GL_TEXTURE_2D, gl_texture()), drawn)
    assert GL.glIsEnabled(GL.GL_SCISSOR_TEST)
    assert GL.glReadPixels(0, 0, 5, 3, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE) == (~PICTURE).tobytes()


def check_the_applications_state():
    """It neither disturbs the copies nor is changed by them."""
    ids = gl_texture(), gl_texture(None)
    state = {GL.GL_PACK_ROW_LENGTH: 9, GL.GL_UNPACK_SKIP_ROWS: 2, GL.GL_UNPACK_ALIGNMENT: 8}
    bound, staging = gl_texture(), gl_buffer(np.zeros(16, np.uint8))
    GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, staging)
    for name, value in state.items():
        GL.glPixelStorei(name, value)
    invert(*(context.create_from_gl_texture_2d(GL.GL_TEXTURE_2D, id) for id in ids))
    assert {name: GL.glGetIntegerv(name) for name in state} == state
    assert GL.glGetIntegerv(GL.GL_TEXTURE_BINDING_2D) == bound
    assert GL.glGetIntegerv(GL.GL_PIXEL_UNPACK_BUFFER_BINDING) == staging
    GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, 0)
    for name in state:
        GL.glPixelStorei(name, 4 * (name == GL.GL_UNPACK_ALIGNMENT))
    np.testing.assert_array_equal(pixels_in(ids[1]), 255 - PICTURE)


def refused(words, call, *args, **options):
    with pytest.raises(CLException, match=words):
        call(*args, **options)


def check_acquiring():
    id, shared = shared_floats(1, 2)
    launch = queue.put_nd_range_kernel
    for _ in range(2):  # also after a launch that was the same
        refused(f"not acquired, so GL buffer {id}", launch, kernels["twice"], 2, args=[shared])
        refused("not acquired", launch, kernels["twice"].set_args(shared), 2)
        refused("not acquired", queue.put_read_buffer, shared)
        refused("not acquired", queue.put_release_gl_objects, [shared])
        queue.put_acquire_gl_objects([shared])
        refused("already acquired", queue.put_acquire_gl_objects, [shared])
        launch(kernels["twice"], 2, args=[shared]).put_release_gl_objects([shared])
    assert floats_in(id, 2) == [4, 8]
    refused("create_from_gl_", queue.put_acquire_gl_objects, [context.create_buffer(PICTURE)])
    shared.release()
    refused("after its release", queue.put_acquire_gl_objects, [shared])


def check_unsuitable_objects():
    texture = context.create_from_gl_texture_2d
    refused("0x8051.*GL_RGBA8", texture, GL.GL_TEXTURE_2D, gl_texture(internal=GL.GL_RGB8))
    refused("no mip level 2", texture, GL.GL_TEXTURE_2D, gl_texture(), 2)
    refused("GL_TEXTURE_2D, ", texture, GL.GL_TEXTURE_3D, gl_texture())
    refused("another target", texture, GL.GL_TEXTURE_RECTANGLE, gl_texture())
    refused("GL texture 999 does not exist", texture, GL.GL_TEXTURE_2D, 999)
    refused("has 8 bytes.*needs 9", context.create_from_gl_buffer, gl_buffer(np.zeros(1)), 9)
    resized = texture(GL.GL_TEXTURE_2D, ctypes.c_uint(gl_texture()))
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, 9, 9, 0, GL.GL_RGBA, GL.GL_FLOAT, None)
    refused(r"changed from \(3, 5\)", queue.put_acquire_gl_objects, [resized])


def check_views_and_parts_take_turns_too():
    id, shared = shared_floats(*range(1, 513))
    part = shared.create_sub_buffer(256, 2)
    aliases = [part, part.view(np.int32).view(np.float32), shared.clone_with(np.zeros(512, "f"))]
    for _ in range(2):
        for alias in aliases:
            refused("not acquired", queue.put_task, kernels["twice"], args=[alias])
            refused("not acquired", queue.put_read_buffer, alias)
        queue.put_acquire_gl_objects(shared)
        aliases.append(shared.view(np.float32))
        for alias in aliases:
            queue.put_task(kernels["twice"].set_args(alias))
        queue.put_release_gl_objects(shared)
        refused("not acquired", queue.put_task, kernels["twice"])
    assert floats_in(id, 512)[::256] == [2**5, 257 * 2**4]
    assert shared.sub_buffers == [part]
    shared.release()
    assert part.is_released


def check_immutable_storage():
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, id := GL.glGenBuffers(1))
    GL.glBufferStorage(GL.GL_ARRAY_BUFFER, 24, np.arange(6, dtype=np.float32), 0)
    shared = context.create_from_gl_buffer(id, Mem.READ_WRITE, dtype=np.float32)
    queue.put_acquire_gl_objects(shared).put_nd_range_kernel(kernels["twice"], 6, args=[shared])
    queue.put_release_gl_objects(shared)
    assert floats_in(id, 6) == [0, 2, 4, 6, 8, 10]


def check_an_acquire_that_is_late_or_cancelled():
    for modes in [], [queue.Mode.OUT_OF_ORDER_MODE]:
        other, (id, shared) = context.create_command_queue(device, *modes), shared_floats(1, 2)
        gate = context.create_user_event()
        other.put_acquire_gl_objects(shared, wait_for=[gate])
        threading.Timer(0.05, gate.set_complete).start()
        queue.put_release_gl_objects(shared)
        assert floats_in(id, 2) == [1, 2]
    if device.platform.backend == "llvmlite":
        (id, shared), gate = shared_floats(3, 4), context.create_user_event()
        queue.put_acquire_gl_objects(shared, wait_for=[gate]).cancel()
        queue.put_release_gl_objects(shared)
        assert floats_in(id, 2) == [3, 4]


def check_a_failed_wait_list():
    failed, events = context.create_user_event().set_status(-5), []
    id, shared = shared_floats(1, 2)
    queue.put_acquire_gl_objects(shared).put_nd_range_kernel(kernels["twice"], 2, args=[shared])
    refused("wait list", queue.put_release_gl_objects, shared, wait_for=failed)
    assert (floats_in(id, 2), shared.is_acquired) == ([1, 2], False)
    queue.put_acquire_gl_objects(shared, wait_for=failed, events=events)
    refused("wait list", events[0].wait)
    queue.put_release_gl_objects(shared)
    assert floats_in(id, 2) == [1, 2]


def check_every_format():
    """As a cube map's face and as a renderbuffer, with rows of an odd length."""
    from jocl.gl.calls import _FORMATS

    face, supported = GL.GL_TEXTURE_CUBE_MAP_NEGATIVE_Y, context.get_supported_image_2d_formats()
    for internal, format in _FORMATS.items():
        if format.image not in supported:
            continue
        GL.glBindTexture(GL.GL_TEXTURE_CUBE_MAP, texture := GL.glGenTextures(1))
        GL.glTexImage2D(face, 0, internal, 3, 3, 0, format.channels, GL.GL_UNSIGNED_BYTE, None)
        GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, renderbuffer := GL.glGenRenderbuffers(1))
        GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, internal, 3, 3)
        for image in (
            context.create_from_gl_texture_2d(face, texture),
            context.create_from_gl_renderbuffer(renderbuffer),
        ):
            given = np.arange(-9, image.array.size - 9).reshape(image.shape).astype(image.dtype)
            queue.put_acquire_gl_objects(image).put_write_image(image, source=given)
            queue.put_release_gl_objects(image).put_acquire_gl_objects(image).put_read_image(image)
            np.testing.assert_array_equal(image.array, given, f"{image!r} {internal:#x}")


def check_ends_while_acquired():
    id, freed = gl_buffer(np.float32([1, 2])), threading.Semaphore(0)
    with CLGLContext.create(device) as own:
        kept, dropped = (own.create_from_gl_buffer(id, dtype=np.float32) for _ in range(2))
        for each in kept, dropped:
            each.register_destructor_callback(lambda _: freed.release())
        view = kept.view(np.int32)
        own.create_command_queue().put_acquire_gl_objects([kept, dropped]).finish()
        del each, dropped
        assert freed.acquire(timeout=60)
    assert kept.is_released and view.is_released and not kept.is_acquired
    assert floats_in(id, 2) == [1, 2]


def check_a_fault():
    if device.platform.backend == "llvmlite":
        id, shared = shared_floats(1, 2)
        queue.put_acquire_gl_objects([shared])
        queue.put_nd_range_kernel(kernels["twice"], 3, args=[shared])
        with pytest.raises(jocl.CLKernelFault):
            queue.put_release_gl_objects([shared])
        assert not shared.is_acquired and floats_in(id, 2) == [1, 2]


def check_the_current_context():
    _, shared = shared_floats(1)
    errors = []

    def acquire():
        with pytest.raises(CLException) as caught:
            queue.put_acquire_gl_objects([shared])
        errors.append(str(caught.value))

    worker = threading.Thread(target=acquire, name="worker")
    worker.start()
    worker.join()
    assert "'worker'; call this on 'MainThread'" in errors[0]
    if make_none_current:
        make_none_current()
        refused("no OpenGL context is current", queue.put_acquire_gl_objects, [shared])
        make_current()
    assert not shared.is_acquired


device = CLPlatform.find_device(sys.argv[2])
refused("no OpenGL context is current", CLGLContext.create, device)
make_current, make_none_current = globals()[f"open_{sys.argv[1]}"]()
make_current()
with CLGLContext.create(device) as context:
    queue = context.create_command_queue()
    kernels = context.create_program(SOURCE).build().create_kernels()
    for name in sys.argv[3:] or [name for name in dir() if name.startswith("check_")]:
        globals()[name]()
print("done")
