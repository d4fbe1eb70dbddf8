// What the mouse, the wheel and fingers do to a view.

const CLICK_PIXELS = 4;  // a pointer that moves less has clicked
const DRAG_PIXELS_A_STEP = 14, WHEEL_PIXELS_A_STEP = 40;
const SCROLLING_MS = 300;  // a page that moved this lately is being scrolled past the viewer

let lastScroll = -Infinity;
addEventListener("scroll", event => { lastScroll = event.timeStamp; });

function listenToPointers(view, viewer) {
  const pointers = new Map();
  let start, isDrag, travel;

  function drag(event, last) {
    const dx = event.clientX - last.clientX, dy = event.clientY - last.clientY;
    const other = [...pointers.values()].find(pointer => pointer.pointerId !== event.pointerId);
    const tool = event.buttons & 2 ? "window" : event.shiftKey || event.buttons & 4 ? "pan" : viewer.tool;
    if (other) {
      viewer.zoom(distance(event, other) / (distance(last, other) || 1), view.pointUnder(other));
    } else if (tool === "pan") {
      viewer.pan(view.pointUnder(last), view.pointUnder(event));
    } else if (tool === "window") {
      viewer.window(view.sequence, dx / 250, dy / 250);
    } else {
      travel += (dx - dy) / DRAG_PIXELS_A_STEP;
      viewer.page(view.name, Math.trunc(travel));
      travel %= 1;
    }
  }

  view.canvas.oncontextmenu = event => event.preventDefault();
  view.canvas.onpointerdown = event => {
    view.canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    start = event, isDrag = pointers.size > 1, travel = 0;
  };
  view.canvas.onpointermove = event => {
    const last = pointers.get(event.pointerId);
    if (last && (isDrag ||= distance(event, start) > CLICK_PIXELS)) {
      drag(event, last);
      pointers.set(event.pointerId, event);
    }
    viewer.probe(view.pointUnder(event));
  };
  view.canvas.onpointerup = event => {
    if (pointers.delete(event.pointerId) && !isDrag && event.button === 0) viewer.pick(view.name, view.pointUnder(event));
  };
  view.canvas.onpointercancel = event => pointers.delete(event.pointerId);
  view.canvas.onpointerleave = () => viewer.probe(null);
}

/** The wheel pages the axial views, or those clicked last. Elsewhere, and at a stack's end, it scrolls the page. */
function listenToWheel(view, viewer) {
  let travel = 0;
  view.canvas.onwheel = event => {
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_PIXELS_A_STEP : 1), way = -Math.sign(pixels);
    if (event.ctrlKey || event.metaKey) {
      viewer.zoom(Math.exp(-clamp(pixels, -25, 25) / 100), view.pointUnder(event));
    } else if (["axial", viewer.plane].includes(view.name) && viewer.canPage(view.name, way) && event.timeStamp - lastScroll > SCROLLING_MS) {
      travel = (travel * pixels > 0 ? travel : 0) + pixels;
      if (Math.abs(travel) >= WHEEL_PIXELS_A_STEP) {
        viewer.page(view.name, way);
        travel = 0;
      }
    } else {
      return;
    }
    event.preventDefault();
  };
}

/** Arrow keys page the views clicked last, while the viewer is in sight. Every other key is the browser's. */
function listenToKeys(viewer) {
  addEventListener("keydown", event => {
    const way = {ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1}[event.key];
    const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.matches("select, [type=range]");
    if (way && !isTaken && viewer.isInSight && viewer.canPage(viewer.plane, way)) {
      viewer.page(viewer.plane, way);
      event.preventDefault();
    }
  });
}

function distance(first, second) {
  return Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
}
