const PICTURE_SIZE = 336;
const COLOURS = { above: "#e66101", below: "#1f78d1", between: "#2ca25f" };
const OUTLINES = {
  above: [[0, -1], [1, 0.8], [-1, 0.8]],
  below: [[0, 1], [1, -0.8], [-1, -0.8]],
  between: [[0, -1], [1, 0], [0, 1], [-1, 0]],
};

const pictures = byId("pictures") && JSON.parse(byId("pictures").textContent);

// Returns a context whose unit is one pixel of the image.
function prepare(canvas) {
  const scale = PICTURE_SIZE / Math.max(pictures.width, pictures.height);
  canvas.width = Math.ceil(pictures.width * scale);
  canvas.height = Math.ceil(pictures.height * scale);
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  return context;
}

function drawBackdrop(context, encoded) {
  const { width, height } = pictures.backdrops;
  const image = new ImageData(width, height);
  [...atob(encoded)].forEach((letter, place) => {
    const grey = letter.charCodeAt(0);
    image.data.set([grey, grey, grey, 255], 4 * place);
  });
  const small = new OffscreenCanvas(width, height);
  small.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(small, 0, 0, pictures.width, pictures.height);
}

function drawRule(canvas, position) {
  const context = prepare(canvas);
  const backdrop = pictures.backdrops?.greys[position];
  if (backdrop) drawBackdrop(context, backdrop);
  const radius = Math.max(pictures.width, pictures.height) / 26;
  context.strokeStyle = "white";
  context.lineWidth = radius / 6;
  for (const [place, side] of pictures.marks[position]) {
    const x = (place % pictures.width) + 0.5;
    const y = Math.floor(place / pictures.width) + 0.5;
    context.beginPath();
    for (const [dx, dy] of OUTLINES[side]) context.lineTo(x + dx * radius, y + dy * radius);
    context.closePath();
    context.fillStyle = COLOURS[side];
    context.fill();
    context.stroke();
  }
}

function drawHeatmap(canvas) {
  const counts = new Map();
  for (const [place] of pictures.marks.flat()) counts.set(place, (counts.get(place) ?? 0) + 1);
  const most = [...counts.values()].reduce((a, b) => Math.max(a, b), 1);
  const context = prepare(canvas);
  context.fillStyle = "#ffd166";
  for (const [place, count] of counts) {
    context.globalAlpha = 0.1 + (0.9 * count) / most;
    context.fillRect(place % pictures.width, Math.floor(place / pictures.width), 1, 1);
  }
}

if (pictures) drawHeatmap(byId("heatmap"));
