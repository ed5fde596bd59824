// The canvas that ink is shown on. Strokes are lists of {x, y}, with y down.

import { $ } from "./dom.js";

const LINE_PX = 2.6;
const MARGIN_PX = 28;
const MOST_PX_PER_MM = 9;
const EASING = 0.3;

const canvas = $("sheet");
let strokes = [];
let fitted = false;
let camera = null;
let frame = 0;

// `fit` is for a pad's ink, in millimetres and anywhere on the pad. Other ink is in the canvas's pixels.
export function showInk(ink, fit = false) {
  [strokes, fitted] = [ink, fit];
  frame ||= requestAnimationFrame(paint);
}

export function wipe() {
  [strokes, camera] = [[], null];
  paint();
}

function paint() {
  cancelAnimationFrame(frame);
  frame = 0;
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  if (!strokes.length || !width) return;
  const { scale, left, top } = fitted ? follow(width, height) : { scale: 1, left: 0, top: 0 };
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.transform(scale, 0, 0, scale, left, top);
  pen.lineWidth = LINE_PX / scale;
  pen.lineCap = pen.lineJoin = "round";
  pen.strokeStyle = getComputedStyle(canvas).color;
  for (const stroke of strokes) {
    pen.moveTo(stroke[0].x, stroke[0].y);
    stroke.forEach((point, index) => {
      const next = stroke[index + 1] ?? point;
      pen.quadraticCurveTo(point.x, point.y, (point.x + next.x) / 2, (point.y + next.y) / 2);
    });
  }
  pen.stroke();
}

// Glide towards the view that centres the ink, so that it does not jump as the signature grows.
function follow(width, height) {
  const points = strokes.flat();
  const [across, down] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { size: high - low, middle: (low + high) / 2 };
  });
  const room = (pixels, extent) => Math.max(pixels - 2 * MARGIN_PX, MARGIN_PX) / extent.size;
  const scale = Math.min(MOST_PX_PER_MM, room(width, across), room(height, down));
  const goal = { scale, left: width / 2 - scale * across.middle, top: height / 2 - scale * down.middle };
  camera ??= goal;
  for (const name in goal) camera[name] += EASING * (goal[name] - camera[name]);
  if (Object.keys(goal).some((name) => Math.abs(goal[name] - camera[name]) > 0.02)) showInk(strokes, true);
  return camera;
}

new ResizeObserver(paint).observe(canvas);
