// The linked views and their controls, and the key images. Controls are set from the state, so they cannot contradict it.

const MOST_ZOOM = 12, ZOOM_STEP = 1.4, KEY_IMAGE = {pixels: 300, density: 2, zoom: 1.25, delayMs: 100};
const LEAST_STEP_MM = 2;  // between the sagittal or coronal planes that paging stops at

function startingState(study, chosen, hidden) {
  return {
    point: [...study.keyVoxels[chosen]],
    centre: study.shape.map(size => (size - 1) / 2),
    zoom: 1,
    windows: mapValues(study.scans, scan => scan.window),
    chosen,
    hidden,
  };
}

class Viewer {
  constructor(element, study) {
    Object.assign(this, {element, study, controls: element.querySelector("form").elements, plane: "axial", probed: null});
    this.boxes = [...document.querySelectorAll("[data-outline]")];
    const hidden = new Set(this.boxes.filter(box => !box.defaultChecked).map(box => box.dataset.outline));
    this.state = startingState(study, Number(document.querySelector("[data-lesion]")?.dataset.lesion ?? 0), hidden);
    this.views = [...element.querySelectorAll("canvas")].map(canvas => new View(canvas, study, this.state));
    if (matchMedia("(max-width: 40rem)").matches) this.controls.sequence.value = "t2";
    this.listen();
    this.showControls();
  }

  get tool() {
    return this.controls.tool.value;
  }

  get isInSight() {
    const {top, bottom} = this.element.getBoundingClientRect();
    return top < innerHeight / 2 && bottom > innerHeight / 2;
  }

  listen() {
    const {controls, state} = this, resizing = new ResizeObserver(() => this.render());  // it also fires at the start
    for (const view of this.views) {
      resizing.observe(view.canvas);
      listenToPointers(view, this);
      listenToWheel(view, this);
    }
    listenToKeys(this);
    controls.slice.oninput = () => this.page("axial", controls.slice.valueAsNumber - state.point[2]);
    controls.sequence.onchange = controls.tool.onchange = () => this.update();
    controls.zoomIn.onclick = () => this.zoom(ZOOM_STEP, state.point);
    controls.zoomOut.onclick = () => this.zoom(1 / ZOOM_STEP, state.point);
    controls.restore.onclick = () => this.update(startingState(this.study, state.chosen, state.hidden));
    for (const box of this.boxes) {
      box.onclick = event => event.stopPropagation();  // its row would choose the lesion
      box.onchange = () => {
        state.hidden[box.checked ? "delete" : "add"](box.dataset.outline);
        this.update();
      };
    }
    for (const link of document.querySelectorAll("[data-lesion]")) {
      link.onclick = () => this.choose(Number(link.dataset.lesion));
      link.onkeydown = event => {
        if (event.key === "Enter") link.onclick();
      };
    }
  }

  canPage(plane, way) {
    const {through} = PLANES[plane], next = this.state.point[through] + way;
    return way !== 0 && next >= 0 && next < this.study.shape[through];
  }

  page(plane, steps) {
    const {through} = PLANES[plane], point = [...this.state.point];
    point[through] += steps * (plane === "axial" ? 1 : Math.ceil(LEAST_STEP_MM / this.study.spacing[through]));
    this.probed &&= this.probed.with(through, this.voxelAt(point)[through]);
    this.update({point: this.voxelAt(point)});
  }

  /** Move the crosshair to a point of a plane, and choose the lesion there. */
  pick(plane, point) {
    this.plane = plane;
    this.update({point: this.voxelAt(point), chosen: this.study.masks.lesions?.valueAt(point) || this.state.chosen});
  }

  choose(lesion) {
    const point = [...this.study.keyVoxels[lesion]];
    this.plane = "axial";
    this.update({point, chosen: lesion, centre: this.state.zoom > 1 ? point : this.state.centre});
    if (!this.isInSight) this.element.scrollIntoView({block: "nearest"});
  }

  /** Zoom every view, keeping `fixed` where it is. */
  zoom(factor, fixed) {
    const zoom = clamp(this.state.zoom * factor, 1, MOST_ZOOM);
    this.update({zoom, centre: this.within(this.state.centre.map((at, axis) => mix(fixed[axis], at, this.state.zoom / zoom)))});
  }

  pan(from, to) {
    this.update({centre: this.within(this.state.centre.map((at, axis) => at + from[axis] - to[axis]))});
  }

  /** Widen a sequence's window and raise its level, each by a share of its width. */
  window(sequence, wider, higher) {
    const [black, white] = this.state.windows[sequence];
    const level = (black + white) / 2 + higher * (white - black), half = (white - black) / 2 * Math.exp(wider);
    this.update({windows: {...this.state.windows, [sequence]: [level - half, level + half]}});
  }

  /** Show the values at a point; without one, those at the crosshair. */
  probe(point) {
    this.probed = point;
    const sequences = new Set(this.views.map(view => view.sequence));
    this.controls.values.value = [...sequences].map(name => {
      const value = this.study.scans[name].valueAt(point ?? this.state.point);
      return `${name.toUpperCase()} ${Number.isNaN(value) ? "–" : rounded(value)}`;
    }).join(" · ");
  }

  within(point) {
    return point.map((at, axis) => clamp(at, 0, this.study.shape[axis] - 1));
  }

  voxelAt(point) {
    return this.within(point).map(Math.round);
  }

  /** Change the state. However many changes come, the views are drawn once a frame. */
  update(changes = {}) {
    Object.assign(this.state, changes);
    this.showControls();
    this.frame ||= requestAnimationFrame(() => {
      this.frame = null;
      this.render();
    });
  }

  showControls() {
    const {controls, state} = this, chosen = String(state.chosen);
    const only = controls.sequence.value, grid = this.element.querySelector(".views");
    grid.classList.toggle("single", only !== "");
    grid.classList.toggle("paging", this.tool === "page");
    for (const view of this.views) view.canvas.hidden = only !== "" && only !== view.sequence;
    controls.slice.value = state.point[2];
    controls.position.value = controls.slice.ariaValueText = this.study.sliceNames[state.point[2]];
    for (const box of this.boxes) box.checked = !state.hidden.has(box.dataset.outline);
    for (const mark of document.querySelectorAll("[data-lesion], [data-lesions]")) {
      mark.classList.toggle("chosen", (mark.dataset.lesion ?? mark.dataset.lesions).split(" ").includes(chosen));
    }
    this.probe(this.probed);
  }

  render() {
    for (const view of this.views) {
      const {clientWidth, clientHeight} = view.canvas;
      if (!clientWidth || !clientHeight) continue;
      if (view.width !== clientWidth || view.height !== clientHeight) view.resize(clientWidth, clientHeight, devicePixelRatio);
      view.draw();
    }
  }
}

/** Each key image is drawn once, at a size that is sharp on paper too. */
function drawKeyImage(figure, study) {
  const hidden = new Set(study.masks.pz ? ["crosshair", "gland"] : ["crosshair"]), chosen = Number(figure.dataset.key);
  const state = startingState(study, chosen, hidden);
  if (chosen) {
    state.zoom = KEY_IMAGE.zoom;
    state.centre = state.centre.map((at, axis) => mix(state.point[axis], at, 1 / state.zoom));
  }
  for (const canvas of figure.querySelectorAll("canvas")) {
    const isT2 = canvas.dataset.sequence === "t2";
    const view = new View(canvas, study, {...state, hidden: isT2 ? hidden : new Set([...hidden, "gland", "pz", "tz"])});
    view.resize(KEY_IMAGE.pixels, KEY_IMAGE.pixels, KEY_IMAGE.density);
    view.draw();
  }
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

async function unpackAll(volumes) {
  return Object.fromEntries(await Promise.all(Object.entries(volumes).map(async ([name, one]) => [name, await Volume.unpack(one)])));
}

Promise.all([PACKED.scans, PACKED.masks].map(unpackAll)).then(([scans, masks]) => {
  const study = {...PACKED, scans, masks};
  new Viewer(document.getElementById("viewer"), study);
  // The key images wait their turn, so that the viewer answers at once; but printing needs them all.
  const waiting = [...document.querySelectorAll(".key-image")];
  const drawNext = () => {
    if (!waiting.length) return;
    drawKeyImage(waiting.shift(), study);
    setTimeout(drawNext);
  };
  addEventListener("beforeprint", () => waiting.splice(0).forEach(figure => drawKeyImage(figure, study)));
  setTimeout(drawNext, KEY_IMAGE.delayMs);
});
