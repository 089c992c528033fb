// A wide drawing shrinks to fit while it stays readable, and scrolls sideways after that.

const SMALLEST = 0.8;

let fit = 1;

export function fitCanvas() {
  const canvas = document.getElementById("canvas");
  if (!canvas) return;
  const fullWidth = canvas.firstElementChild.getBoundingClientRect().width / fit;
  const next = Math.max(SMALLEST, Math.min(1, Math.floor((50 * canvas.clientWidth) / fullWidth) / 50));
  if (next !== fit) document.documentElement.style.setProperty("--fit", (fit = next));
}

export function centreCanvas() {
  const canvas = document.getElementById("canvas");
  if (canvas) canvas.scrollLeft = (canvas.scrollWidth - canvas.clientWidth) / 2;
}
