"use strict";
const SVG = "http://www.w3.org/2000/svg";
const tip = document.getElementById("tip");

function centre(element) {
  const box = element.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
}

// The nearest point speaks, so that nobody has to hit a dot. Points that lie on each other speak together.
function showTip(event) {
  const points = [...event.currentTarget.querySelectorAll("[data-tip]")].map((point) => {
    const [x, y] = centre(point);
    return { point, x, y, distance: Math.hypot(x - event.clientX, y - event.clientY) };
  });
  const nearest = points.reduce((best, next) => (next.distance < best.distance ? next : best), points[0]);
  tip.hidden = !nearest || nearest.distance > 48;
  if (tip.hidden) return;
  const together = points.filter(({ x, y }) => Math.hypot(x - nearest.x, y - nearest.y) < 1.5);
  tip.replaceChildren(
    ...together.slice(0, 4).map(({ point }) => Object.assign(document.createElement("p"), { textContent: point.dataset.tip })),
  );
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(nearest.x - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${nearest.y - tip.offsetHeight - 12 > 0 ? nearest.y - tip.offsetHeight - 12 : nearest.y + 14}px`;
}

function element(name, attributes, text = "") {
  const made = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

// Lines that fit the width, broken at a space where there is one.
function wrapped(text, width, font) {
  const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font });
  const most = Math.max(1, Math.floor((0.9 * width * [...text].length) / pen.measureText(text).width));
  return text.replace(/[\s\p{Cc}]+/gu, " ").match(new RegExp(`.{1,${most}}( |$)|.{${most}}`, "gu"));
}

// The figure as it is laid out on the page, with its title, its legend and below them its runs, in one SVG that stands alone.
function standalone(figure) {
  const frame = figure.getBoundingClientRect(), margin = 14, leading = 16;
  const runs = JSON.parse(figure.dataset.runs).flatMap((run) => wrapped(run, frame.width, `12px ${getComputedStyle(figure).fontFamily}`));
  const width = Math.ceil(frame.width) + 2 * margin, height = Math.ceil(frame.height) + 2 * margin + leading * runs.length;
  const picture = element("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": getComputedStyle(figure).fontFamily });
  picture.append(element("rect", { width, height, fill: "#fff" }));
  for (const part of figure.querySelectorAll(".key, .plot > svg, [data-words]")) {
    const box = part.getBoundingClientRect(), style = getComputedStyle(part);
    const x = box.left - frame.left + margin, y = box.top - frame.top + margin;
    const font = { "font-size": style.fontSize, "font-weight": style.fontWeight };
    if (part instanceof SVGElement) {
      const copy = part.cloneNode(true);
      copy.querySelectorAll("[data-tip]").forEach((target) => target.remove());
      for (const [key, value] of Object.entries({ x, y, width: box.width, height: box.height, overflow: "visible", ...font })) {
        copy.setAttribute(key, value);
      }
      picture.append(copy);
    } else {
      const words = element("text", { x, y: y + parseFloat(style.fontSize), fill: style.color, ...font }, part.textContent);
      // What the page wraps over several lines is narrowed to one.
      if (part.getClientRects().length > 1) {
        words.setAttribute("textLength", Math.min(frame.right - box.left, [...part.getClientRects()].reduce((sum, line) => sum + line.width, 0)));
        words.setAttribute("lengthAdjust", "spacingAndGlyphs");
      }
      picture.append(words);
    }
  }
  for (const [line, words] of runs.entries()) {
    picture.append(element("text", { x: margin, y: margin + frame.height + leading * (line + 1), fill: "#57606a", "font-size": 12 }, words));
  }
  return new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
}

async function rasterised(svg) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 3 * image.width, height: 3 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((done) => canvas.toBlob(done));
}

async function save(figure, format) {
  const svg = standalone(figure);
  const name = figure.querySelector("[data-words]").textContent.toLowerCase().match(/[a-z0-9]+/g)?.join("-") ?? "figure";
  const href = URL.createObjectURL(format === "svg" ? svg : await rasterised(svg));
  Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
}

for (const figure of document.querySelectorAll("figure")) {
  const plot = figure.querySelector(".plot");
  plot.addEventListener("pointermove", showTip);
  plot.addEventListener("pointerdown", showTip);
  plot.addEventListener("mouseleave", () => (tip.hidden = true));
  for (const button of figure.querySelectorAll("button")) {
    button.hidden = false;
    button.addEventListener("click", () => save(figure, button.value));
  }
}
addEventListener("scroll", () => (tip.hidden = true), { passive: true });
