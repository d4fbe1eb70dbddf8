// One picture: a plane of a sequence on a canvas, with its outlines, crosshair, letters and scale bar.

// For each plane, the grid's axes that run across the picture, down it and through it; the head is drawn on top.
const PLANES = {
  axial: {across: 0, down: 1, through: 2, sense: 1, letters: "RLA"},
  sagittal: {across: 1, down: 2, through: 0, sense: -1, letters: "APH"},
  coronal: {across: 0, down: 2, through: 1, sense: -1, letters: "RLH"},
};
const SCALE_BARS_MM = [50, 20, 10, 5, 2, 1];

/**
 * `state` says what to show: the crosshair's `point`, the `centre` of the picture, `zoom`, each sequence's `windows`,
 * the `chosen` lesion, and the set of `hidden` outlines.
 */
class View {
  constructor(canvas, study, state) {
    Object.assign(this, {canvas, study, state, sequence: canvas.dataset.sequence, name: canvas.dataset.plane});
    this.plane = PLANES[this.name];
  }

  /** Fit the canvas to a size in CSS pixels, with `density` of its own to each. */
  resize(width, height, density) {
    Object.assign(this, {width, height, density});
    Object.assign(this.canvas, {width: Math.round(width * density), height: Math.round(height * density)});
  }

  get pixelsPerMm() {
    const {shape, spacing} = this.study, {across, down} = this.plane;
    return this.state.zoom * Math.min(this.width / (shape[across] * spacing[across]), this.height / (shape[down] * spacing[down]));
  }

  /** From a plane's two indices to CSS pixels. */
  get toScreen() {
    const {across, down, sense} = this.plane, {spacing} = this.study, {centre} = this.state;
    return new DOMMatrix()
      .translate(this.width / 2, this.height / 2)
      .scale(this.pixelsPerMm * spacing[across], this.pixelsPerMm * spacing[down] * sense)
      .translate(-centre[across], -centre[down]);
  }

  pointInPlane(across, down) {
    const point = [...this.state.point];
    point[this.plane.across] = across;
    point[this.plane.down] = down;
    return point;
  }

  pointUnder({clientX, clientY}) {
    const box = this.canvas.getBoundingClientRect();
    const {x, y} = this.toScreen.inverse().transformPoint({x: clientX - box.x, y: clientY - box.y});
    return this.pointInPlane(x, y);
  }

  draw() {
    const context = this.canvas.getContext("2d", {alpha: false});
    context.reset();
    context.scale(this.density, this.density);
    this.drawScan(context);
    this.drawOutlines(context);
    if (!this.state.hidden.has("crosshair")) this.drawCrosshair(context);
    this.drawLabels(context);
  }

  drawScan(context) {
    const {shape, spacing, scans} = this.study, {across, down, through} = this.plane;
    // Thick slices are interpolated here, to as many rows as make square pixels.
    const fine = Math.max(Math.round(spacing[down] / spacing[across]), 1), columns = shape[across], rows = shape[down] * fine;
    const pointAt = (column, row) => this.pointInPlane(column, (row + 0.5) / fine - 0.5);
    const section = scans[this.sequence].section(this.name, this.state.point[through], pointAt, columns, rows, "linear");
    const range = this.state.windows[this.sequence];
    if (section.range !== range) Object.assign(section, {range, picture: pictureOf(section, range)});
    const {a, b, c, d, e, f} = this.toScreen;
    context.save();
    context.transform(a, b, c, d, e, f);
    context.drawImage(section.picture, -0.5, -0.5, shape[across], shape[down]);
    context.restore();
  }

  drawOutlines(context) {
    const {shape, masks} = this.study, {across, down, through} = this.plane, {point, hidden, chosen} = this.state;
    // An empty border closes the outlines that reach the grid's edge.
    const pointAt = (column, row) => this.pointInPlane(column - 1, row - 1), toScreen = this.toScreen.translate(-1, -1);
    context.lineCap = "round";
    for (const name of ["pz", "tz", "gland", "lesions"].filter(name => masks[name] && !hidden.has(name))) {
      const section = masks[name].section(this.name, point[through], pointAt, shape[across] + 2, shape[down] + 2, "nearest");
      for (const [label, {path, corner}] of section.outlines ??= outlinesOf(section)) {
        const isLesion = name === "lesions", isChosen = isLesion && label === chosen;
        if (isLesion && hidden.has(String(label))) continue;
        const onScreen = new Path2D();
        onScreen.addPath(path, toScreen);
        context.globalAlpha = isLesion && chosen && !isChosen ? 0.8 : 1;
        Object.assign(context, {strokeStyle: masks[name].colour, lineWidth: isChosen ? 2.4 : 1.1});
        context.stroke(onScreen);
        if (isLesion) this.drawNumber(context, label, toScreen.transformPoint({x: corner[0], y: corner[1]}), isChosen);
      }
    }
    context.globalAlpha = 1;
  }

  drawNumber(context, number, {x, y}, isChosen) {
    const {colour} = this.study.masks.lesions;
    x += 11, y += 10 * this.plane.sense;
    context.globalAlpha = 1;
    context.fillStyle = isChosen ? colour : "#000a";
    context.beginPath();
    context.arc(x, y, isChosen ? 9 : 7.5, 0, 2 * Math.PI);
    context.fill();
    write(context, number, x, y + 0.5, "center", isChosen ? "#fff" : colour);
  }

  drawCrosshair(context) {
    const {point} = this.state, gap = 22, far = 1e4;
    const {x, y} = this.toScreen.transformPoint({x: point[this.plane.across], y: point[this.plane.down]});
    context.beginPath();
    for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      context.moveTo(x + gap * dx, y + gap * dy);
      context.lineTo(x + far * dx, y + far * dy);
    }
    Object.assign(context, {strokeStyle: "#fff5", lineWidth: 1});
    context.stroke();
  }

  drawLabels(context) {
    const {width, height, sequence} = this, [left, right, top] = this.plane.letters;
    const [black, white] = this.state.windows[sequence];
    const isSourceImage = sequence === "t2" && this.name === "axial";
    write(context, `${sequence.toUpperCase()} ${isSourceImage ? this.study.sliceNames[this.state.point[2]].toLowerCase() : this.name}`, 6, 12);
    write(context, left, 6, height / 2);
    write(context, right, width - 6, height / 2, "right");
    if (width > 220) {
      write(context, top, width / 2, 12, "center");
      if (this.name === "axial") write(context, `W ${rounded(white - black)}  L ${rounded((white + black) / 2)}`, 6, height - 10);
    }
    const barMm = SCALE_BARS_MM.find(mm => mm * this.pixelsPerMm < width / 5) ?? 1, bar = barMm * this.pixelsPerMm;
    write(context, `${barMm} mm`, width - 6, height - 17, "right");
    context.fillRect(width - 6 - bar, height - 8, bar, 2);
  }
}

function pictureOf({values, columns, rows}, [black, white]) {
  const image = new ImageData(columns, rows), pixels = image.data, gain = 255 / (white - black);
  for (let i = 0; i < values.length; i++) {
    pixels[4 * i] = pixels[4 * i + 1] = pixels[4 * i + 2] = (values[i] - black) * gain;
    pixels[4 * i + 3] = 255;
  }
  const picture = new OffscreenCanvas(columns, rows);
  picture.getContext("2d").putImageData(image, 0, 0);
  return picture;
}

function write(context, text, x, y, textAlign = "left", fillStyle = "#fff") {
  Object.assign(context, {font: "600 12px system-ui, sans-serif", textBaseline: "middle", textAlign, fillStyle});
  Object.assign(context, {strokeStyle: "#0008", lineWidth: 2.5, lineJoin: "round"});
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** Whole, unless the scan's values are too small for that. */
function rounded(value) {
  return Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}
