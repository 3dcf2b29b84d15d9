"""A Mandelbrot explorer in Tk. A queue pool shares each picture's bands among all the devices."""

import math
import time
import tkinter
from collections import Counter
from concurrent.futures import Future
from functools import partial

import numpy as np
from support import KERNELS, all_devices, make_parser

from jocl import (
    CLCommandQueuePool,
    CLDevice,
    CLQueueContextFactory,
    CLSimpleQueueContext,
    TkDispatcher,
)

BAND_ROWS = 32
HOME = -0.6 + 0j, 1 / 230  # the centre, and a pixel's size
HELP = "Wheel or click: zoom    Right click: back    Drag: move    Home: start again"
DEVICE_COLOURS = "#5fe0a0", "#ffa97a", "#7ab7ff", "#c79bff", "#f0c674", "#ff6b7f"
PANEL = "#191d28"


def draw_band(
    worker: CLSimpleQueueContext, corner: complex, step: float, width: int
) -> tuple[bytes, CLDevice]:
    """A PPM picture. Runs on the thread of whichever queue is free."""
    queue = worker.queue
    limit = round(300 + 250 * max(math.log10(HOME[1] / step), 0))
    with queue.context.create_buffer((BAND_ROWS, width, 3), dtype=np.uint8) as rgb:
        args = rgb, corner.real, corner.imag, step, limit
        queue.put_nd_range_kernel(worker.kernels["mandelbrot"], (width, BAND_ROWS), args=args)
        queue.put_read_buffer(rgb)
        return b"P6 %d %d 255\n" % (width, BAND_ROWS) + rgb.array.tobytes(), queue.device


class Explorer(tkinter.Tk):
    def __init__(self, pool: CLCommandQueuePool) -> None:
        super().__init__()
        devices = [queue.device for queue in pool.queues]
        self.title("jocl Mandelbrot explorer")
        self.pool, self.dispatcher = pool, TkDispatcher(self)
        self.centre, self.step = HOME
        self.finest_step = 1e-15 if all(each.double_fp_available for each in devices) else 2e-7
        self.pending: set[Future] = set()
        self.shares: Counter[CLDevice] = Counter()
        self.started = 0.0
        self.pressed_at = 0, 0

        bar = tkinter.Frame(self, bg=PANEL, padx=8, pady=5)
        bar.pack(side="bottom", fill="x")
        self.status = tkinter.Label(bar, text="Drawing...", bg=PANEL, fg="#d3d9e8")
        self.status.pack(side="left")
        self.legend = {}
        for number, device in enumerate(devices):
            colour = DEVICE_COLOURS[number % len(DEVICE_COLOURS)]
            self.legend[device] = tkinter.Label(bar, text=device.name, bg=PANEL, fg=colour, padx=8)
            self.legend[device].pack(side="right")
        tkinter.Label(self, text=HELP, bg=PANEL, fg="#8b94ad", pady=5).pack(fill="x")
        self.canvas = tkinter.Canvas(self, width=960, height=608, bg="black", highlightthickness=0)
        self.canvas.pack(fill="both", expand=True)
        self.picture = tkinter.PhotoImage(master=self)
        self.item = self.canvas.create_image(0, 0, image=self.picture, anchor="nw")

        for sequence, action in {
            "<Configure>": lambda event: self.redraw(),
            "<ButtonPress-1>": self.press,
            "<B1-Motion>": lambda event: self.canvas.coords(self.item, *self.dragged_by(event)),
            "<ButtonRelease-1>": self.let_go,
            "<Button-3>": partial(self.zoom, factor=1 / 3),
            "<Button-4>": partial(self.zoom, factor=1.5),  # the wheel on X11
            "<Button-5>": partial(self.zoom, factor=1 / 1.5),
            "<MouseWheel>": lambda event: self.zoom(event, 1.5 if event.delta > 0 else 1 / 1.5),
        }.items():
            self.canvas.bind(sequence, action)
        self.bind("<Home>", lambda event: self.go_to(*HOME))
        self.bind("<Escape>", lambda event: self.destroy())

    def point_at(self, x: float, y: float) -> complex:
        width, height = self.canvas.winfo_width(), self.canvas.winfo_height()
        return self.centre + complex(x - width / 2, height / 2 - y) * self.step

    def press(self, event: tkinter.Event) -> None:
        self.pressed_at = event.x, event.y

    def dragged_by(self, event: tkinter.Event) -> tuple[int, int]:
        return event.x - self.pressed_at[0], event.y - self.pressed_at[1]

    def let_go(self, event: tkinter.Event) -> None:
        right, down = self.dragged_by(event)
        self.canvas.coords(self.item, 0, 0)
        if math.hypot(right, down) < 4:
            self.zoom(event, 3)
            return
        if -right < self.picture.width() and -down < self.picture.height():
            # Leaves the old picture where it was dropped, until the new one covers it.
            shift = "-from", max(-right, 0), max(-down, 0), "-to", max(right, 0), max(down, 0)
            self.tk.call(self.picture, "copy", self.picture.copy(), *shift)
        self.go_to(self.centre - complex(right, -down) * self.step, self.step)

    def zoom(self, event: tkinter.Event, factor: float) -> None:
        """The point under the mouse stays there."""
        step = min(max(self.step / factor, self.finest_step), 2 * HOME[1])
        point = self.point_at(event.x, event.y)
        self.go_to(point + (self.centre - point) * step / self.step, step)

    def go_to(self, centre: complex, step: float) -> None:
        self.centre, self.step = centre, step
        self.redraw()

    def redraw(self) -> None:
        for future in self.pending:
            future.cancel()
        self.pending, self.shares, self.started = set(), Counter(), time.perf_counter()
        width = self.canvas.winfo_width()
        width += -width % 16  # so that the device can choose a good size for its work-groups
        for row in range(0, self.canvas.winfo_height(), BAND_ROWS):
            future = self.pool.submit(draw_band, self.point_at(0, row), self.step, width)
            self.pending.add(future)
            future.add_done_callback(partial(self.dispatcher.submit, self.show_band, row))

    def show_band(self, row: int, future: Future) -> None:
        """Runs on Tk's thread. A stripe at the left edge shows which device drew the band."""
        if future not in self.pending:
            return
        self.pending.remove(future)
        if error := future.exception():
            self.status["text"] = str(error).splitlines()[0]
            return
        band, device = future.result()
        self.picture.put(band, to=(0, row))
        self.picture.put(self.legend[device]["fg"], to=(0, row, 4, row + BAND_ROWS))
        self.shares[device] += 1
        if not self.pending:
            milliseconds = 1e3 * (time.perf_counter() - self.started)
            self.status["text"] = f"Zoom {HOME[1] / self.step:,.1f}    {milliseconds:.0f} ms"
            for each, label in self.legend.items():
                label["text"] = f"{each.name}: {self.shares[each] / self.shares.total():.0%}"
            self.event_generate("<<Drawn>>")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--screenshot", metavar="PNG", help="save the first picture, and exit")
    parser.set_defaults(device=None)
    options = parser.parse_args()
    devices = [options.device] if options.device else all_devices()

    factory = CLQueueContextFactory.create_simple(KERNELS / "mandelbrot.cl")
    with CLCommandQueuePool.create(factory, devices) as pool:  # a context and a queue for each
        try:
            window = Explorer(pool)
        except tkinter.TclError as error:
            parser.error(f"cannot open a window: {error}")

        def save_and_exit(event: tkinter.Event) -> None:
            window.after_idle(window.destroy)
            window.picture.write(options.screenshot, "png")

        if options.screenshot:
            window.bind("<<Drawn>>", save_and_exit)
        window.mainloop()
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
