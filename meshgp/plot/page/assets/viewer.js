// The viewer's controls. The user's names and labels are assigned only to textContent.
const getElement = id => document.getElementById(id);
const canvas = getElement("canvas");
const gl = canvas.getContext("webgl2");
const scene = readScene();
const view = { layerIndex: 0, showsMarkers: true };
const HINT = `Drag to ${scene.isFlat ? "move" : "turn, shift-drag to move"}, scroll to zoom, click for values.`;
let renderer;
let initialExtent;

function decodeArray(base64, ArrayType = Float32Array) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new ArrayType(bytes.buffer);
}

function readScene() {
  const data = JSON.parse(getElement("data").textContent);
  data.points = decodeArray(data.points);
  data.markerPoints = decodeArray(data.markerPoints);
  data.cells = decodeArray(data.cells, Uint32Array);
  for (const layer of data.layers) {
    layer.values = decodeArray(layer.values);
    layer.markerValues &&= decodeArray(layer.markerValues);
  }
  return data;
}

// Returns one view coordinate of a point: `axis` 0 is right, 1 is up, and 2 is towards the viewer.
function projectPoint(index, axis) {
  let sum = 0;
  for (let k = 0; k < 3; k++) sum += view.rotation[3 * axis + k] * scene.points[3 * index + k];
  return sum;
}

function getDrawnIndices() {
  if (scene.cornerCount === 3) return scene.cells;
  return new Uint32Array(scene.points.length / 3).map((_, index) => index);
}

function resetView() {
  view.rotation = [...scene.rotation];
  view.translation = [0, 0];
  view.zoom = 1;
  initialExtent = [0, 1].map(axis =>
    getDrawnIndices().reduce((extent, index) => Math.max(extent, Math.abs(projectPoint(index, axis))), 0.1),
  );
  drawView();
}

function drawView() {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  view.pixelSize = 2.15 * Math.max(initialExtent[0] / width, initialExtent[1] / height) / view.zoom;
  renderer.drawScene(view);
}

// Rotates the view by `angle` in the plane of `axis` and the line of sight.
function rotateView(axis, angle) {
  const { rotation } = view;
  for (let k = 0; k < 3; k++) {
    const along = rotation[3 * axis + k];
    const towards = rotation[6 + k];
    rotation[3 * axis + k] = Math.cos(angle) * along + Math.sin(angle) * towards;
    rotation[6 + k] = Math.cos(angle) * towards - Math.sin(angle) * along;
  }
}

function dragView(right, up, isPanning) {
  if (isPanning || scene.isFlat) {
    view.translation[0] += right * devicePixelRatio;
    view.translation[1] += up * devicePixelRatio;
  } else {
    rotateView(0, right / 150);
    rotateView(1, up / 150);
  }
  drawView();
}

function zoomView(centre, factor) {
  const zoom = clamp(view.zoom * factor, 0.3, 500);
  view.translation = view.translation.map(
    (offset, axis) => centre[axis] + (offset - centre[axis]) * zoom / view.zoom,
  );
  view.zoom = zoom;
  drawView();
}

// Returns [x, y] in canvas pixels from the centre, with y up.
function getPointerPosition(event) {
  return [
    event.offsetX * devicePixelRatio - canvas.width / 2,
    canvas.height / 2 - event.offsetY * devicePixelRatio,
  ];
}

// `value` is normalised: 0 and 1 are the layer's limits.
function formatValue(value, layer) {
  const [low, high] = layer.limits;
  const magnitude = Math.max(Math.abs(low), Math.abs(high));
  const digitCount = clamp(3 + Math.ceil(Math.log10(magnitude / (high - low))), 3, 17);
  return String(Number((low + value * (high - low)).toPrecision(digitCount)));
}

function formatLocation(index) {
  if (scene.grid) {
    const columnCount = scene.grid[1].values.length;
    const gridIndices = [Math.floor(index / columnCount), index % columnCount];
    return scene.grid
      .map(({ name, values }, axis) => `${name} = ${Number(values[gridIndices[axis]].toPrecision(6))}`)
      .join(", ");
  }
  if (index >= scene.vertexCount) return "Along an edge";
  return `${scene.cornerCount === 2 ? "Node" : "Vertex"} ${scene.labels ? scene.labels[index] : index}`;
}

function findNearestPoint(target) {
  let nearest = { distance: Infinity };
  for (const index of new Set(getDrawnIndices())) {
    const distance = Math.hypot(...target.map((coordinate, axis) => projectPoint(index, axis) - coordinate));
    if (distance < nearest.distance) nearest = { distance, index };
  }
  return nearest.index;
}

function formatReadout([x, y]) {
  const z = renderer.readDepth(view, x + canvas.width / 2, y + canvas.height / 2);
  if (z === null) return HINT;
  const { translation, pixelSize } = view;
  const index = findNearestPoint([(x - translation[0]) * pixelSize, (y - translation[1]) * pixelSize, z]);
  const values = scene.layers.map(layer => `${layer.title} ${formatValue(layer.values[index], layer)}`);
  return [formatLocation(index), ...values].join(" · ");
}

function createTextElement(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

function showLayer(layerIndex) {
  view.layerIndex = layerIndex;
  const layer = scene.layers[layerIndex];
  const buttons = [...getElement("layers").children];
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === layerIndex));
  getElement("colour-bar").style.background = `linear-gradient(to top, #${layer.colourStops.join(", #")})`;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(value => {
    const prefix = value === 1 && layer.isClipped ? "≥ " : "";
    return createTextElement("span", prefix + formatValue(value, layer));
  });
  getElement("ticks").replaceChildren(...ticks);
  drawView();
}

function addPointerHandlers() {
  let previousEvent = null;
  let dragDistance = 0;
  canvas.onpointerdown = event => {
    previousEvent = event;
    dragDistance = 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    if (event.pointerId !== previousEvent?.pointerId) return;
    const right = event.clientX - previousEvent.clientX;
    const up = previousEvent.clientY - event.clientY;
    previousEvent = event;
    dragDistance += Math.hypot(right, up);
    dragView(right, up, event.shiftKey);
  };
  canvas.onlostpointercapture = () => {
    previousEvent = null;
  };
  canvas.onclick = event => {
    if (dragDistance < 4) getElement("readout").textContent = formatReadout(getPointerPosition(event));
  };
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    zoomView(getPointerPosition(event), Math.exp(-event.deltaY / 500));
  }, { passive: false });
}

function handleKey(event) {
  const step = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, 20], ArrowDown: [0, -20] }[event.key];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (step) {
    event.preventDefault();
    dragView(...step, event.shiftKey);
  }
  if (factor) zoomView([0, 0], factor);
}

function addControls() {
  scene.layers.forEach((layer, index) => {
    const button = createTextElement("button", layer.title);
    button.onclick = () => showLayer(index);
    getElement("layers").append(button);
  });
  const markerCount = scene.markerPoints.length / 3;
  const prefix = markerCount < scene.observationCount ? `${markerCount} of ` : "";
  getElement("marker-count").textContent = `${prefix}${scene.observationCount} observations`;
  getElement("marker-count").parentElement.hidden = !scene.observationCount;
  getElement("markers").onchange = event => {
    view.showsMarkers = event.target.checked;
    drawView();
  };
  getElement("reset").onclick = resetView;
}

function startViewer() {
  renderer = new Renderer(gl, scene);
  getElement("readout").textContent = HINT;
  addControls();
  addPointerHandlers();
  canvas.onkeydown = handleKey;
  window.onresize = drawView;
  resetView();
  showLayer(0);
}

if (gl) startViewer();
else getElement("readout").textContent = "The picture needs WebGL 2, which this browser does not support.";
