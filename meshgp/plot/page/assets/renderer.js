// Draws a scene with WebGL 2, and reads the depth at a pixel.
const TRANSPARENT = [0, 0, 0, 0];
const DARK_COLOUR = [0.12, 0.16, 0.2, 1];
const GREY_COLOUR = [0.42, 0.47, 0.52, 1];

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

// Windings may be inconsistent, so each triangle's normal takes the sign of the vertex's running sum.
function computeVertexNormals(points, cells) {
  const normals = new Float32Array(points.length);
  for (let i = 0; i < cells.length; i += 3) {
    const a = 3 * cells[i];
    const b = 3 * cells[i + 1];
    const c = 3 * cells[i + 2];
    const u = [0, 1, 2].map(k => points[b + k] - points[a + k]);
    const v = [0, 1, 2].map(k => points[c + k] - points[a + k]);
    const n = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
    for (const offset of [a, b, c]) {
      const dot = normals[offset] * n[0] + normals[offset + 1] * n[1] + normals[offset + 2] * n[2];
      const sign = dot < 0 ? -1 : 1;
      for (let k = 0; k < 3; k++) normals[offset + k] += sign * n[k];
    }
  }
  return normals;
}

function gatherRows(values, rows, width) {
  const result = new Float32Array(rows.length * width);
  return result.map((_, i) => values[width * rows[Math.floor(i / width)] + i % width]);
}

// WebGL's own lines are one pixel wide, so each segment becomes two triangles.
function buildRibbons(points, cells) {
  const endpoints = [0, 0, 1, 0, 1, 1];
  const signs = [1, -1, 1, -1, -1, 1];
  const getSegmentOffset = corner => 2 * Math.floor(corner / 6);
  const rows = new Uint32Array(3 * cells.length).map(
    (_, corner) => cells[getSegmentOffset(corner) + endpoints[corner % 6]],
  );
  const directions = new Float32Array(3 * rows.length).map((_, i) => {
    const corner = Math.floor(i / 3);
    const offset = getSegmentOffset(corner);
    const start = points[3 * cells[offset] + i % 3];
    const end = points[3 * cells[offset + 1] + i % 3];
    return signs[corner % 6] * (end - start);
  });
  return { rows, directions };
}

class Renderer {
  constructor(gl, scene) {
    this.gl = gl;
    this.scene = scene;
    this.program = gl.createProgram();
    this.attachShader(gl.VERTEX_SHADER, VERTEX_SHADER);
    this.attachShader(gl.FRAGMENT_SHADER, FRAGMENT_SHADER);
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    const markerValues = scene.layers.map(layer => layer.markerValues);
    this.markers = this.createBatch(SPHERE, scene.markerPoints, null, markerValues);
    if (scene.cornerCount === 3) this.prepareSurface();
    else this.prepareGraph();
  }

  attachShader(type, source) {
    const shader = this.gl.createShader(type);
    this.gl.shaderSource(shader, source);
    this.gl.compileShader(shader);
    this.gl.attachShader(this.program, shader);
  }

  prepareSurface() {
    const { points, cells, layers } = this.scene;
    const normals = computeVertexNormals(points, cells);
    this.surface = this.createBatch(SURFACE, points, normals, layers.map(layer => layer.values));
    this.surface.cells = this.uploadBuffer(cells, this.gl.ELEMENT_ARRAY_BUFFER);
    this.surface.count = cells.length;
  }

  prepareGraph() {
    const { points, cells, layers, hasNodeValuesOnly, vertexCount } = this.scene;
    const gatherBatch = (shape, rows, directions) => {
      const layerValues = layers.map(layer => gatherRows(layer.values, rows, 1));
      return this.createBatch(shape, gatherRows(points, rows, 3), directions, layerValues);
    };
    const ribbons = buildRibbons(points, cells);
    this.edges = gatherBatch(RIBBON, ribbons.rows, ribbons.directions);
    const omittedNodes = new Set(hasNodeValuesOnly ? [] : cells);
    const nodes = Array.from({ length: vertexCount }, (_, index) => index);
    this.nodes = gatherBatch(SPHERE, nodes.filter(index => !omittedNodes.has(index)), null);
  }

  uploadBuffer(array, target = this.gl.ARRAY_BUFFER) {
    if (!array) return null;
    const buffer = this.gl.createBuffer();
    this.gl.bindBuffer(target, buffer);
    this.gl.bufferData(target, array, this.gl.STATIC_DRAW);
    return buffer;
  }

  createBatch(shape, points, directions, layerValues) {
    return {
      shape,
      count: points.length / 3,
      points: this.uploadBuffer(points),
      directions: this.uploadBuffer(directions),
      layerValues: layerValues.map(values => this.uploadBuffer(values)),
    };
  }

  setUniform(type, name, ...values) {
    this.gl[`uniform${type}`](this.gl.getUniformLocation(this.program, name), ...values);
  }

  setAttribute(location, buffer, width) {
    const { gl } = this;
    if (!buffer) return gl.disableVertexAttribArray(location);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, width, gl.FLOAT, false, 0, 0);
  }

  drawBatch(batch, layerIndex, { radius = 0, depthOffset = 0, colour = TRANSPARENT, hasOutline = false }) {
    const { gl } = this;
    this.setAttribute(0, batch.points, 3);
    this.setAttribute(1, batch.directions, 3);
    this.setAttribute(2, batch.layerValues[layerIndex], 1);
    this.setUniform("1i", "shape", batch.shape);
    this.setUniform("1i", "hasOutline", hasOutline);
    this.setUniform("1f", "radius", radius * devicePixelRatio);
    this.setUniform("1f", "depthOffset", depthOffset * devicePixelRatio);
    this.setUniform("4fv", "solidColour", colour);
    if (batch.cells) gl.drawElements(gl.TRIANGLES, batch.count, gl.UNSIGNED_INT, 0);
    else if (batch.count) gl.drawArrays(batch.shape === SPHERE ? gl.POINTS : gl.TRIANGLES, 0, batch.count);
  }

  drawGraph(layerIndex, thickness) {
    const { hasNodeValuesOnly } = this.scene;
    const outlineRadius = hasNodeValuesOnly ? thickness / 4 : thickness + 0.7;
    this.drawBatch(this.edges, layerIndex, { radius: outlineRadius, depthOffset: -3, colour: GREY_COLOUR });
    if (!hasNodeValuesOnly) this.drawBatch(this.edges, layerIndex, { radius: thickness });
    this.drawBatch(this.nodes, layerIndex, { radius: 1 + 2.4 * thickness });
  }

  // `view` has rotation (row-major), translation (pixels), pixelSize, zoom, layerIndex and showsMarkers.
  drawScene(view, isPicking = false) {
    const { gl, scene } = this;
    const { width, height } = gl.canvas;
    const layer = scene.layers[view.layerIndex];
    const colourStops = layer.colourStops.join("").match(/../g).map(hex => parseInt(hex, 16) / 255);
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.setUniform("Matrix3fv", "rotation", true, view.rotation);
    this.setUniform("2fv", "translation", view.translation);
    this.setUniform("2f", "viewportSize", width, height);
    this.setUniform("1f", "pixelSize", view.pixelSize);
    this.setUniform("1i", "isLit", !scene.isFlat);
    this.setUniform("1i", "isPicking", isPicking);
    this.setUniform("3fv", "colourStops", colourStops);
    const thickness = this.surface ? 0 : clamp(60 * Math.sqrt(view.zoom / scene.vertexCount), 0.7, 3.5);
    if (this.surface) this.drawBatch(this.surface, view.layerIndex, {});
    else this.drawGraph(view.layerIndex, thickness);
    if (!view.showsMarkers || isPicking) return;
    const radius = clamp(100 * Math.sqrt(view.zoom / this.markers.count), 3, 6.5);
    const style = layer.markerValues
      ? { radius, hasOutline: true }
      : { radius: radius / 2.2, colour: DARK_COLOUR };
    this.drawBatch(this.markers, view.layerIndex, { ...style, depthOffset: 3 * thickness });
  }

  // Returns z (towards the viewer) of the shape at pixel (x, y), or null on the background.
  readDepth(view, x, y) {
    const { gl } = this;
    const bytes = new Uint8Array(4);
    this.drawScene(view, true);
    gl.readPixels(x, y, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
    this.drawScene(view);
    return bytes[3] === 255 ? DEPTH_RANGE * (1 - 2 * (bytes[0] + bytes[1] / 255) / 255) : null;
  }
}
