// The scans and masks, as packing.py stores them. A point is [x, y, z] in the voxels of the view's grid,
// whose axes run to the patient's left, to the back and to the head.

/** One scan or mask, on its own voxels. */
class Volume {
  static async unpack(packed) {
    const text = atob(packed.content), gzip = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) gzip[i] = text.charCodeAt(i);
    const stream = new Response(gzip).body.pipeThrough(new DecompressionStream("gzip"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const codes = new Int16Array(bytes.length / 2);
    for (let i = 0, code = 0; i < codes.length; i++) {
      const folded = bytes[i] | bytes[codes.length + i] << 8;
      codes[i] = code += folded >> 1 ^ -(folded & 1);
    }
    return Object.assign(new Volume(), {offset: 0, step: 1}, packed, {codes});
  }

  ownIndices([x, y, z]) {
    return this.fromView.map(row => row[0] * x + row[1] * y + row[2] * z + row[3]);
  }

  /** The value of the voxel that holds a point; NaN outside the volume. */
  valueAt(point) {
    return this.nearest(...this.ownIndices(point));
  }

  covers(i, j, k) {
    return i >= -0.5 && j >= -0.5 && k >= -0.5 && i < this.shape[0] - 0.5 && j < this.shape[1] - 0.5 && k < this.shape[2] - 0.5;
  }

  nearest(i, j, k) {
    if (!this.covers(i, j, k)) return NaN;
    const index = Math.round(i) + this.shape[0] * (Math.round(j) + this.shape[1] * Math.round(k));
    return this.offset + this.step * this.codes[index];
  }

  linear(i, j, k) {
    if (!this.covers(i, j, k)) return NaN;
    const columns = this.shape[0], rows = this.shape[1], codes = this.codes;
    i = clamp(i, 0, columns - 1), j = clamp(j, 0, rows - 1), k = clamp(k, 0, this.shape[2] - 1);
    const u = i % 1, v = j % 1, w = k % 1, first = (i | 0) + columns * ((j | 0) + rows * (k | 0));
    const right = u ? 1 : 0, down = v ? columns : 0, next = w ? columns * rows : 0;
    const inSlice = at => mix(mix(codes[at], codes[at + right], u), mix(codes[at + down], codes[at + down + right], u), v);
    return this.offset + this.step * mix(inSlice(first), inSlice(first + next), w);
  }

  /** A plane's values, row by row. `pointAt` gives the point at a column and a row. The last plane of each kind is kept. */
  section(name, index, pointAt, columns, rows, method) {
    this.sections ??= {};
    if (this.sections[name]?.index === index) return this.sections[name];
    const origin = this.ownIndices(pointAt(0, 0)), values = new Float32Array(columns * rows);
    const [[ai, aj, ak], [di, dj, dk]] = [pointAt(1, 0), pointAt(0, 1)].map(point => this.ownIndices(point).map((value, axis) => value - origin[axis]));
    const [i, j, k] = origin, sample = this[method].bind(this);
    for (let row = 0, at = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        values[at++] = sample(i + column * ai + row * di, j + column * aj + row * dj, k + column * ak + row * dk);
      }
    }
    return this.sections[name] = {index, values, columns, rows};
  }
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

function mix(first, second, share) {
  return first + (second - first) * share;
}

/** Each label's outline in a section, by marching squares: a path between pixel centres, and its lower right corner. */
function outlinesOf({values, columns, rows}) {
  const outlines = new Map(), middles = [[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]];  // of a square's sides, clockwise
  for (let y = 0; y < rows - 1; y++) {
    for (let x = 0; x < columns - 1; x++) {
      const at = y * columns + x;
      const a = values[at] || 0, b = values[at + 1] || 0, c = values[at + columns + 1] || 0, d = values[at + columns] || 0;
      if (a === b && b === c && c === d) continue;
      const corners = [a, b, c, d];
      for (const label of new Set(corners.filter(Boolean))) {
        if (!outlines.has(label)) outlines.set(label, {path: new Path2D(), corner: [x, y]});
        const outline = outlines.get(label);
        middles
          .filter((_, side) => (corners[side] === label) !== (corners[(side + 1) % 4] === label))
          .forEach(([dx, dy], n) => outline.path[n % 2 ? "lineTo" : "moveTo"](x + dx, y + dy));
        if (x + y > outline.corner[0] + outline.corner[1]) outline.corner = [x, y];
      }
    }
  }
  return outlines;
}
