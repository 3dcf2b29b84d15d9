"""Uses the Mandelbrot explorer as a person would. A program, because Tk takes over its process."""

import cmath

from mandelbrot_explorer import HOME, KERNELS, Explorer, all_devices

from jocl import CLCommandQueuePool, CLQueueContextFactory


def mouse(sequence, x, y):
    window.canvas.event_generate(sequence, x=x, y=y)


def wait_until_drawn():
    window.mainloop()
    assert not window.pending, window.status["text"]


factory = CLQueueContextFactory.create_simple(KERNELS / "mandelbrot.cl")
with CLCommandQueuePool.create(factory, all_devices()) as pool:
    window = Explorer(pool)
    window.geometry("320x320")
    window.bind("<<Drawn>>", lambda event: window.quit())
    window.after(120_000, window.quit)
    wait_until_drawn()

    point = window.point_at(60, 40)
    for _ in range(2):  # the second click comes while the first is being drawn
        mouse("<ButtonPress-1>", 60, 40)
        mouse("<ButtonRelease-1>", 60, 40)
    wait_until_drawn()
    assert window.status["text"].startswith("Zoom 9.0 ")
    assert cmath.isclose(window.point_at(60, 40), point)
    assert window.shares.total() == len(range(0, window.canvas.winfo_height(), 32))

    mouse("<ButtonPress-1>", 60, 40)
    mouse("<B1-Motion>", 100, 90)
    mouse("<ButtonRelease-1>", 100, 90)
    wait_until_drawn()
    assert cmath.isclose(window.point_at(100, 90), point)

    window.go_to(*HOME)
    window.destroy()  # with every band still to come
print("done")
